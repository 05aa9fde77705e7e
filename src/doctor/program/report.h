// The self-test's report: a line per check as it comes, then one verdict.
#pragma once

#include <string>
#include <vector>

#include <kindling/doctor/json.h>
#include <kindling/doctor/program/options.h>

namespace kindling::doctor {

/// `text` without the home folder, the user's name, credentials or GPU identifiers.
std::string redact(const std::string& text);

/// The check as text, with its fix under it.
std::string render(const Check& check, bool colour);

class Report {
 public:
  explicit Report(Options options);

  void add(Check check);
  void add(const std::vector<Check>& checks);
  bool ok() const { return failures_ == 0; }

  /// Completes `outcome` with the checks, prints it or the verdict, and writes the JUnit file.
  void finish(Outcome outcome) const;

 private:
  Options options_;
  bool colour_;
  std::vector<Check> checks_;
  int failures_ = 0;
};

}  // namespace kindling::doctor
