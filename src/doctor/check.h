// One line of the self-test's report.
#pragma once

#include <cstdint>
#include <string>

namespace kindling::doctor {

enum class Status : uint8_t { pass, warn, fail, skip };

struct Check {
  std::string id;
  Status status = Status::pass;
  std::string summary;
  std::string cause = {};  ///< A row of docs/troubleshooting.md, where something is wrong.
  std::string fix = {};
};

/// One line of JSON, without a newline.
std::string to_json(const Check& check);

}  // namespace kindling::doctor
