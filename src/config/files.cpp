// Whole files, read and written safely.
#include <kindling/config/files.h>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <kindling/config/descriptor.h>

#include <cerrno>
#include <cstdlib>

namespace kindling {
namespace {

namespace fs = std::filesystem;

std::string reason(int code = errno) { return std::generic_category().message(code); }

size_t size_of(const Descriptor& file, const fs::path& path) {
  struct stat status = {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) throw FileError("read", path, reason());
  if (S_ISDIR(status.st_mode)) throw FileError("read", path, reason(EISDIR));
  return status.st_size;
}

bool is_at(const Descriptor& file, const fs::path& path) {
  struct stat opened = {};
  struct stat named = {};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

bool fill(const Descriptor& file, const std::vector<std::string_view>& parts) {
  if (ftruncate(file.get(), 0) != 0) return false;
  for (const std::string_view part : parts) {
    if (!file.write_all(part)) return false;
  }
  return fdatasync(file.get()) == 0;
}

}  // namespace

std::string read_file(const fs::path& path, size_t max_bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const size_t size = size_of(file, path);
  std::string bytes;
  if (size <= max_bytes && !file.read_all(bytes, size, max_bytes)) {
    throw FileError("read", path, reason());
  }
  if (size > max_bytes || bytes.size() > max_bytes) {
    throw FileError("read", path, text("larger than the limit of ", max_bytes >> 20, " MiB"));
  }
  return bytes;
}

MappedFile map_file(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const size_t size = size_of(file, path);
  if (size == 0) return {};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) throw FileError("read", path, reason());
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); })};
}

void write_file(const fs::path& path, const std::vector<std::string_view>& parts) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error) throw FileError("write", path, error.message());
  if (fs::is_other(path, error)) throw FileError("write", path, "it is a device or a pipe");

  // With one name for the draft, killed writers leave no pile of them. Live ones take turns.
  const fs::path draft = path.parent_path() / text(".", path.filename().string(), ".partial");
  while (true) {
    const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
    if (file.get() < 0) throw FileError("write", path, reason());
    if (flock(file.get(), LOCK_EX) != 0 && errno == EINTR) continue;
    if (!is_at(file, draft)) continue;  // The writer before us has renamed it.
    if (fill(file, parts) && rename(draft.c_str(), path.c_str()) == 0) return;
    const std::string why = reason();
    unlink(draft.c_str());
    throw FileError("write", path, why);
  }
}

const char* placeholder_kind(std::string_view content) {
  const std::string start = lower_case(std::string(content.substr(0, 200)));
  if (start.starts_with("version https://git-lfs")) return "a Git LFS pointer; run `git lfs pull`";
  for (const char* tag : {"<!doctype html", "<html"}) {
    if (start.find(tag) != std::string::npos) return "a web page (HTML); download it again";
  }
  return nullptr;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path cache_dir() {
  if (const fs::path own = environment("KINDLING_CACHE"); !own.empty()) return own;
  if (const fs::path xdg = environment("XDG_CACHE_HOME"); !xdg.empty()) return xdg / "kindling";
  if (const fs::path home = environment("HOME"); !home.empty()) return home / ".cache/kindling";
  throw Error("there is no folder for the cache: set KINDLING_CACHE or HOME");
}

}  // namespace kindling
