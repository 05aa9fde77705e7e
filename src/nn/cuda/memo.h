// Results that are slow to find and safe to lose, kept in the per-user cache.
#pragma once

#include <kindling/config/error.h>
#include <kindling/config/files.h>

#include <filesystem>
#include <optional>
#include <string>

namespace kindling::cuda {

/// Without a cache that can be written, as in a read-only container, each run finds them anew.
class Memo {
 public:
  Memo(const char* kind, const std::string& key)
      : name_(text(kind, '/', std::hex, std::hash<std::string>()(key))) {}

  std::optional<std::string> read() const {
    try {
      return read_file(cache_dir() / name_);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  bool write(const std::string& value) const {
    try {
      write_file(cache_dir() / name_, {value});
      return true;
    } catch (const Error&) {
      return false;
    }
  }

 private:
  std::string name_;
};

}  // namespace kindling::cuda
