// The keys of a config section that belong to a user's model, data set or task.
#include <kindling/config/options.h>

#include <kindling/config/config.h>
#include <kindling/config/yaml.h>

#include <mutex>
#include <set>

namespace kindling {

struct Options::State {
  std::mutex mutex;
  Settings settings;
  std::set<std::string> asked;
};

Options::Options(Settings given) : state_(std::make_shared<State>()) {
  state_->settings = std::move(given);
}

Setting Options::ask(const std::string& key, Setting fallback) const {
  const std::scoped_lock lock(state_->mutex);
  state_->asked.insert(key);
  fallback.key = key;
  Setting& setting = state_->settings[key];
  // A fallback has no place. Each caller gets its own, whatever an earlier one used.
  if (setting.place.empty()) setting = std::move(fallback);
  return setting;
}

int64_t Options::integer(const std::string& key, int64_t fallback, int64_t min, int64_t max) const {
  return ask(key, {text(fallback)}).integer(min, max);
}

double Options::number(const std::string& key, double fallback, double min, double max) const {
  return ask(key, {exact(fallback)}).number(min, max);
}

bool Options::flag(const std::string& key, bool fallback) const {
  return ask(key, {fallback ? "true" : "false"}).flag();
}

std::string Options::string(const std::string& key, const std::string& fallback) const {
  return ask(key, {fallback}).string();
}

std::vector<int64_t> Options::integers(const std::string& key,
                                       const std::vector<int64_t>& fallback) const {
  std::vector<std::string> items;
  items.reserve(fallback.size());
  for (const int64_t item : fallback) items.push_back(text(item));
  return ask(key, {"", items}).integers();
}

void Options::reject_unread() const {
  const std::scoped_lock lock(state_->mutex);
  for (const auto& [key, setting] : state_->settings) {
    if (state_->asked.contains(key)) continue;
    const std::string section = setting.key.substr(0, setting.key.size() - key.size());
    std::vector<std::string> known = config_keys();
    for (const std::string& asked : state_->asked) known.push_back(section + asked);
    setting.reject_key(known);
  }
}

Settings Options::settings() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->settings;
}

std::string Options::to_yaml() const {
  std::vector<std::string> pairs;
  for (const auto& [key, setting] : settings()) {
    pairs.push_back(text(kindling::to_yaml(Setting{key}), ": ", kindling::to_yaml(setting)));
  }
  return text("{", joined(pairs), "}");
}

Options Options::from_yaml(const std::string& yaml) { return Options(parse_yaml(yaml, "options")); }

}  // namespace kindling
