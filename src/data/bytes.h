// Numbers in untrusted bytes.
#pragma once

#include <kindling/config/error.h>

#include <cstdint>
#include <string_view>

namespace kindling {

/// Reading past the end throws Error.
struct Bytes {
  std::string_view all;
  bool big_endian = true;

  std::string_view slice(size_t offset, size_t size) const {
    if (offset > all.size() || size > all.size() - offset) throw Error("the file is cut short");
    return all.substr(offset, size);
  }

  /// An unsigned integer of `size` bytes, at most 4.
  int64_t number(size_t offset, size_t size) const {
    const std::string_view digits = slice(offset, size);
    int64_t value = 0;
    for (size_t i = 0; i < size; ++i) {
      value = (value << 8) | static_cast<uint8_t>(digits[big_endian ? i : size - 1 - i]);
    }
    return value;
  }
};

}  // namespace kindling
