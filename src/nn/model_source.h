// Finds a model by what a user calls it.
#pragma once

#include <kindling/nn/model_info.h>
#include <kindling/nn/safetensors.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace kindling {

struct ModelSource {
  std::filesystem::path file;
  Safetensors content;
  std::optional<ModelInfo> info;  ///< Nothing for bare weights.
};

/// `name` is a run folder (its best.safetensors), a file, or starts with a registered prefix such
/// as `hf:`. Throws Error.
ModelSource open_model(const std::string& name);

/// Has `open` serve the names that start with `prefix`. It gets the rest of the name.
/// For use at namespace scope: `const bool added = add_model_prefix("s3:", open_from_s3);`
bool add_model_prefix(const std::string& prefix,
                      std::function<ModelSource(const std::string&)> open);

}  // namespace kindling
