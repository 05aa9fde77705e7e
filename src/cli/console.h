// Messages and a progress bar, on stderr.
#pragma once

#include <kindling/train/train.h>

#include <chrono>
#include <optional>
#include <string>

namespace kindling::cli {

/// `words` with the control characters that a file name may hold made harmless to a terminal.
std::string printable(std::string words);

class Console {
 public:
  void say(const std::string& message);

  /// Draws the bar, if stderr is a terminal.
  void show(const TrainStatus& status, int64_t epochs);

  /// Takes the bar away, before something else is printed.
  void clear();

 private:
  struct Mark {
    std::chrono::steady_clock::time_point time;
    double done;
  };

  std::optional<Mark> first_;
  bool drawn_ = false;
};

}  // namespace kindling::cli
