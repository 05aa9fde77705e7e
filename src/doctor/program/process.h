// Child processes. Whatever can crash or hang runs in one, so that the doctor outlives it.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include <kindling/doctor/system.h>

namespace kindling::doctor {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::seconds;

/// `usual`, unless KINDLING_TIME_LIMIT gives another number of seconds.
Seconds time_limit(Seconds usual);

struct Ending {
  int status = 0;
  std::string how;  ///< "exited with status 1", "crashed (Segmentation fault)"
  bool crashed = false;
  bool timed_out = false;
};

class Process {
 public:
  enum class Errors : uint8_t { apart, with_output };

  /// A command that cannot be started exits with 127, and says why in its errors.
  explicit Process(const Strings& command, Errors errors = Errors::apart);
  /// Kills the process and does not wait: a driver can take long to let go of it.
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// The next line of output. Empty at the output's end, or at `deadline`.
  std::optional<std::string> read_line(Clock::time_point deadline = Clock::time_point::max());
  bool at_end() const { return at_end_; }
  Ending wait(Clock::time_point deadline = Clock::time_point::max());
  /// What it has written to standard error so far.
  std::string errors() const;

 private:
  int id_ = 0;
  int output_ = -1;
  int errors_ = -1;
  bool at_end_ = false;
  std::string unread_;
};

struct Output {
  std::string text;  ///< Standard output and standard error.
  Ending ending;

  bool ok() const { return ending.status == 0; }
};

Output run(const Strings& command, Seconds limit = Seconds(5));

/// A folder of this user's alone, removed with its content at the end of the scope.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace kindling::doctor
