// The causes that the doctor can name, and the fix for each.
#pragma once

#include <map>
#include <string>

#include <kindling/doctor/check.h>

namespace kindling::doctor {

/// Cause id -> fix. In a fix, {} stands for the `detail` that the finding supplies.
const std::map<std::string, std::string>& fixes();

struct Fault {
  std::string cause;
  std::string summary;
  std::string detail = {};
};

Check failure(const std::string& id, const Fault& fault);
Check warning(const std::string& id, const Fault& fault);

inline Check passed(const std::string& id, const std::string& summary) {
  return {.id = id, .status = Status::pass, .summary = summary};
}

inline Check skipped(const std::string& id, const std::string& why) {
  return {.id = id, .status = Status::skip, .summary = why};
}

}  // namespace kindling::doctor
