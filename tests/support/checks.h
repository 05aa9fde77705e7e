// Expectations on text and errors, and the surroundings that a test sets up.
#pragma once

#include <kindling/config/files.h>

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#define EXPECT_HAS(haystack, needle) EXPECT_PRED_FORMAT2(::testing::IsSubstring, needle, haystack)

/// Expects `statement` to throw `Kind` with `needle` in its text.
#define EXPECT_FAILS_AS(Kind, statement, needle) \
  EXPECT_HAS(::kindling::testing::message_of<Kind>([&] { statement; }), needle)
#define EXPECT_FAILS(statement, needle) EXPECT_FAILS_AS(::kindling::Error, statement, needle)

#define SKIP_WITHOUT_PYTHON()                                  \
  if (::kindling::environment("KINDLING_TEST_PYTHON").empty()) \
  GTEST_SKIP() << "KINDLING_TEST_PYTHON is not set"

namespace kindling::testing {

template <typename Kind, typename Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Kind& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

/// Runs a script under tests/ with one path as its argument, and returns whether it succeeded.
inline bool run_python(const std::string& script, const std::filesystem::path& argument) {
  const std::string command = text("\"$KINDLING_TEST_PYTHON\" '", KINDLING_SOURCE_DIR, "/tests/",
                                   script, "' '", argument.string(), "'");
  return std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
}

/// Sets an environment variable for as long as it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value)
      : name_(name), before_(environment(name)) {
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { before_.empty() ? unsetenv(name_) : setenv(name_, before_.c_str(), 1); }

 private:
  const char* name_;
  std::string before_;
};

}  // namespace kindling::testing
