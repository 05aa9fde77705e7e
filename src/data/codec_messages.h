// Collects what image libraries print.
#pragma once

#include <string>

namespace kindling {

/// libjpeg reports damage only by printing it, and OpenCV has no hook for that. While one of these
/// lives, what its own thread writes to `stderr` or `std::cerr` is kept here instead. The output of
/// other threads passes through.
class CodecMessages {
 public:
  CodecMessages();
  CodecMessages(const CodecMessages&) = delete;
  CodecMessages& operator=(const CodecMessages&) = delete;
  ~CodecMessages();

  const std::string& printed() const { return printed_; }

 private:
  std::string printed_;
};

}  // namespace kindling
