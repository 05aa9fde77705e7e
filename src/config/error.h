// Errors, and the text in them.
#pragma once

#include <iomanip>
#include <sstream>
#include <stdexcept>
#include <string>

namespace kindling {

/// Its arguments, printed one after another.
template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

/// `value` with a fixed number of decimals.
inline std::string fixed(double value, int decimals) {
  return text(std::fixed, std::setprecision(decimals), value);
}

/// The items of a range, with `separator` between them.
template <typename Range>
std::string joined(const Range& items, const char* separator = ", ") {
  std::ostringstream out;
  const char* before = "";
  for (const auto& item : items) {
    out << before << item;
    before = separator;
  }
  return out.str();
}

/// With ASCII letters in lower case.
inline std::string lower_case(std::string word) {
  for (char& letter : word) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return word;
}

/// The job failed. The command line exits with 1.
class Error : public std::runtime_error {
 public:
  template <typename... Parts>
  explicit Error(const Parts&... parts) : std::runtime_error(text(parts...)) {}
};

/// An argument or a config is wrong. The command line exits with 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace kindling
