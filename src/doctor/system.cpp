// Files, the environment and shared libraries, on Linux.
#include <kindling/doctor/system.h>

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace kindling::doctor {

bool present(const Path& path) { return access(path.c_str(), F_OK) == 0; }

std::string read_text(const Path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return trim(text.str());
}

void write_text(const Path& path, const std::string& text) {
  const Path draft = path.string() + "." + std::to_string(getpid());
  if (!(std::ofstream(draft) << text << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
  }
  std::filesystem::rename(draft, path);
}

Path real_path(const Path& path) {
  std::error_code absent;
  return std::filesystem::canonical(path, absent);
}

Paths find_files(const Path& folder, const std::string& pattern) {
  glob_t found{};
  const Path escaped = Path(shell_word(folder)) / pattern;
  glob(escaped.c_str(), GLOB_BRACE, nullptr, &found);
  Paths paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

bool is_within(const Path& path, const Path& folder) {
  return !folder.empty() && (path / "").string().starts_with((folder / "").string());
}

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

Strings path_list(const char* name) { return split(variable(name).value_or(""), ':'); }

Path find_program(const std::string& program) {
  for (const Path folder : path_list("PATH")) {
    if (access((folder / program).c_str(), X_OK) == 0) return folder / program;
  }
  return {};
}

Path this_program() { return real_path("/proc/self/exe"); }

SharedLibrary::SharedLibrary(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_LAZY)) {
  const link_map* loaded = nullptr;
  if (handle_ != nullptr && dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0) {
    path_ = loaded->l_name;
  } else {
    error_ = dlerror();
  }
}

void* SharedLibrary::symbol(const char* name) const {
  return handle_ == nullptr ? nullptr : dlsym(handle_, name);
}

}  // namespace kindling::doctor
