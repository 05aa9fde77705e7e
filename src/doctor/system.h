// Files, the environment and shared libraries. What is absent or unreadable comes back empty,
// because on a broken machine that is a fact and not an error.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <kindling/doctor/text.h>

namespace kindling::doctor {

using Path = std::filesystem::path;
using Paths = std::vector<Path>;

bool present(const Path& path);
/// Without surrounding white space.
std::string read_text(const Path& path);
/// Replaces the file in one step. Throws if it cannot.
void write_text(const Path& path, const std::string& text);
/// With links resolved; empty if it does not exist.
Path real_path(const Path& path);
/// The paths below `folder` that match a shell `pattern`, sorted.
Paths find_files(const Path& folder, const std::string& pattern);
bool is_within(const Path& path, const Path& folder);

std::optional<std::string> variable(const char* name);
/// The entries of a list such as PATH.
Strings path_list(const char* name);
/// The first `program` on PATH.
Path find_program(const std::string& program);
Path this_program();

/// A library opened at run time. It is never closed: a driver does not survive that.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& name);

  /// As the loader found it, which may be a link; empty if it did not load.
  const Path& path() const { return path_; }
  const std::string& error() const { return error_; }

  /// Calls a C function with exactly these argument types. Empty if there is no such function.
  template <typename Result = int, typename... Arguments>
  std::optional<Result> call(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<Result (*)(Arguments...)>(symbol(name));
    if (function == nullptr) return std::nullopt;
    return function(arguments...);
  }

 private:
  void* symbol(const char* name) const;

  void* handle_;
  Path path_;
  std::string error_;
};

}  // namespace kindling::doctor
