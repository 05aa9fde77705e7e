// The keys of a config section that belong to a user's model, data set or task.
#pragma once

#include <kindling/config/setting.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

namespace kindling {

/// Whoever builds a plug-in calls `reject_unread` afterwards, so a misspelt key is an error here
/// too. Copies share what has been read.
class Options {
 public:
  Options() : Options(Settings()) {}
  explicit Options(Settings given);
  // There is no move, which would leave an object without a state.
  Options(const Options&) = default;
  Options& operator=(const Options&) = default;

  /// Each getter throws UsageError, with the file and line, for a wrong type or range.
  int64_t integer(const std::string& key, int64_t fallback,
                  int64_t min = std::numeric_limits<int64_t>::min(),
                  int64_t max = std::numeric_limits<int64_t>::max()) const;
  double number(const std::string& key, double fallback,
                double min = std::numeric_limits<double>::lowest(),
                double max = std::numeric_limits<double>::max()) const;
  bool flag(const std::string& key, bool fallback) const;
  std::string string(const std::string& key, const std::string& fallback) const;
  std::vector<int64_t> integers(const std::string& key, const std::vector<int64_t>& fallback) const;

  /// Throws UsageError for a key that nothing asked for, and names the nearest real one.
  void reject_unread() const;

  /// A one-line YAML map of what was given and of each fallback that was used, so that a stored
  /// model does not change when a default does.
  std::string to_yaml() const;
  static Options from_yaml(const std::string& yaml);

  /// What `to_yaml` writes.
  Settings settings() const;

 private:
  Setting ask(const std::string& key, Setting fallback) const;

  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace kindling
