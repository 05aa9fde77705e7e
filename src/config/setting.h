// One value of a config, with the place where it was written.
#pragma once

#include <kindling/config/error.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kindling {

/// Values stay text until their reader says what type they have. Conversions throw UsageError.
struct Setting {
  std::string value;
  std::optional<std::vector<std::string>> items = {};  ///< In place of `value`, for a list.
  std::string key = {};                                ///< In full: `train.lr`.
  std::string place = {};                              ///< `job.yaml:7`

  int64_t integer(int64_t min, int64_t max) const;
  double number(double min, double max) const;
  bool flag() const;
  const std::string& string() const;
  std::vector<int64_t> integers() const;
  /// The value's index in `names`.
  size_t choice(const std::vector<std::string>& names) const;

  /// Throws "PLACE: KEY must be EXPECTED, not VALUE".
  [[noreturn]] void reject(const std::string& expected) const;
  /// Throws "PLACE: unknown key KEY", with the nearest of `known`.
  [[noreturn]] void reject_key(const std::vector<std::string>& known) const;
};

using Settings = std::map<std::string, Setting>;

/// The shortest text that reads back as `value`.
std::string exact(double value);

}  // namespace kindling
