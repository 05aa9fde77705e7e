// The safetensors format: a JSON header, then the raw bytes of each tensor. It holds no code.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace kindling {

struct StoredTensor {
  std::string dtype;  ///< "F32", "BF16", "I64", "U8"...
  std::vector<int64_t> shape;
  std::string_view bytes;  ///< Little-endian, row-major. When read: aligned, and read-only.
};

struct Safetensors {
  std::map<std::string, std::string> metadata;
  std::map<std::string, StoredTensor> tensors;
  std::shared_ptr<const void> storage;  ///< Keeps each tensor's `bytes` alive.
};

/// Maps the file, and checks every size and offset in it. Throws Error.
Safetensors read_safetensors(const std::filesystem::path& path);

/// The same for a file in memory, which must outlive the result.
Safetensors parse_safetensors(std::string_view file);

/// Atomic, as `write_file` is. Throws Error.
void write_safetensors(const std::filesystem::path& path, const Safetensors& content);

}  // namespace kindling
