#include <kindling/train/run_folder.h>

#include <kindling/config/error.h>
#include <kindling/config/files.h>

#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace kindling {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EpochRecord, epoch, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, history, best_epoch, position, trained, samples)

namespace {

namespace fs = std::filesystem;

fs::path numbered(const std::string& name, int number) {
  return fs::path("runs") / (number == 1 ? name : text(name, '-', number));
}

/// The highest number among the runs called `name`, or 0.
int latest(const std::string& name) {
  int highest = fs::exists(numbered(name, 1)) ? 1 : 0;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator("runs", absent)) {
    const std::string folder = entry.path().filename().string();
    int number = 0;
    std::istringstream(folder.substr(folder.rfind('-') + 1)) >> number;
    if (number > highest && entry.path() == numbered(name, number)) highest = number;
  }
  return highest;
}

fs::path choose(const fs::path& out, const std::string& name, bool resume) {
  int number = out.empty() ? latest(name) : 0;
  if (resume) {
    const fs::path folder = out.empty() ? numbered(name, std::max(number, 1)) : out;
    if (!fs::is_directory(folder)) throw UsageError("there is no run to resume in ", folder);
    return folder;
  }
  if (!out.empty()) {
    fs::create_directories(out);
    return out;
  }
  fs::create_directories("runs");
  while (!fs::create_directory(numbered(name, ++number))) {
  }  // Another process may be as quick.
  return numbered(name, number);
}

/// The lines of `yaml` that `other` lacks.
std::vector<std::string> only_in(const std::string& yaml, const std::string& other) {
  std::vector<std::string> lines;
  std::istringstream in(yaml);
  for (std::string line; std::getline(in, line);) {
    if (text('\n', other, '\n').find(text('\n', line, '\n')) == std::string::npos) {
      lines.push_back(line.substr(line.find_first_not_of(' ')));
    }
  }
  return lines;
}

}  // namespace

std::string to_json(const Progress& progress) { return nlohmann::json(progress).dump(); }

Progress progress_from_json(const std::string& json) { return nlohmann::json::parse(json); }

std::string to_json(const EpochRecord& epoch) {
  nlohmann::ordered_json line{{"epoch", epoch.epoch}};
  for (const auto& [name, value] : epoch.values) line[name] = value;
  return line.dump();
}

RunFolder::RunFolder(const fs::path& out, const std::string& name, bool resume)
    : path_(choose(out, name, resume)), lock_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  // Some network file systems have no locks, and give another error.
  const bool in_use = flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (in_use || (!resume && !fs::is_empty(path_))) {
    close(lock_);
    if (in_use) throw Error("another run is using ", path_);
    throw UsageError(path_, " is not empty: choose another --out, or go on with --resume");
  }
}

RunFolder::~RunFolder() { close(lock_); }

void RunFolder::write_config(const Config& config) const {
  const fs::path file = path_ / "config.yaml";
  if (fs::exists(last())) {
    Config stored = load_config(file);
    stored.name = config.name;
    stored.device = config.device;
    stored.data.cache_mb = config.data.cache_mb;
    stored.data.max_bad_share = config.data.max_bad_share;
    stored.train.epochs = config.train.epochs;
    stored.train.patience = config.train.patience;
    stored.train.batch_size = config.train.batch_size;
    stored.train.accumulate = config.train.accumulate;
    stored.train.lr = config.train.lr;
    stored.train.clip = config.train.clip;
    stored.train.precision = config.train.precision;
    if (to_yaml(stored) != to_yaml(config)) {
      throw UsageError("the run in ", path_, " was started with {",
                       joined(only_in(to_yaml(stored), to_yaml(config))), "}, not {",
                       joined(only_in(to_yaml(config), to_yaml(stored))),
                       "}. Resume it with its own config, ", file);
    }
  }
  write_file(file, {to_yaml(config)});
}

void RunFolder::write_metrics(const std::vector<EpochRecord>& history) const {
  std::string lines;
  for (const EpochRecord& epoch : history) lines += to_json(epoch) + '\n';
  write_file(path_ / "metrics.jsonl", {lines});
}

}  // namespace kindling
