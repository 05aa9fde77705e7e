// Child processes, on Linux.
#include <kindling/doctor/program/process.h>

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

namespace kindling::doctor {
namespace {

using std::chrono::milliseconds;

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

}  // namespace

Seconds time_limit(Seconds usual) {
  const auto seconds = to_number(variable("KINDLING_TIME_LIMIT").value_or(""));
  return seconds > 0 ? Seconds(std::min<int64_t>(seconds, INT32_MAX)) : usual;
}

Process::Process(const Strings& command, Errors errors)
    : errors_(checked(memfd_create("errors", MFD_CLOEXEC), "memfd_create")) {
  std::vector<char*> arguments;
  for (const auto& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe2");
  id_ = checked(fork(), "fork");
  if (id_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(ends[1], STDOUT_FILENO);
    dup2(errors == Errors::apart ? errors_ : ends[1], STDERR_FILENO);
    execvp(arguments[0], arguments.data());
    std::perror(arguments[0]);
    _exit(127);
  }
  close(ends[1]);
  output_ = ends[0];
}

Process::~Process() {
  if (id_ != 0) kill(id_, SIGKILL);
  close(output_);
  close(errors_);
}

std::optional<std::string> Process::read_line(Clock::time_point deadline) {
  while (!contains(unread_, "\n") && !at_end_) {
    const auto left = std::chrono::ceil<milliseconds>(deadline - Clock::now()).count();
    pollfd request{.fd = output_, .events = POLLIN, .revents = 0};
    if (poll(&request, 1, static_cast<int>(std::clamp<int64_t>(left, 0, INT32_MAX))) <= 0) {
      return std::nullopt;
    }
    std::array<char, 4096> block{};
    const auto count = read(output_, block.data(), block.size());
    at_end_ = count <= 0;
    if (!at_end_) unread_.append(block.data(), count);
  }
  if (unread_.empty()) return std::nullopt;
  auto line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

Ending Process::wait(Clock::time_point deadline) {
  int status = 0;
  while (checked(waitpid(id_, &status, WNOHANG), "waitpid") == 0) {
    if (Clock::now() > deadline) return {.status = -1, .how = "timed out", .timed_out = true};
    std::this_thread::sleep_for(milliseconds(1));
  }
  id_ = 0;
  if (WIFSIGNALED(status)) {
    const std::string signal = strsignal(WTERMSIG(status));
    return {.status = -1, .how = "crashed (" + signal + ")", .crashed = true};
  }
  const int code = WEXITSTATUS(status);
  return {.status = code, .how = "exited with status " + std::to_string(code)};
}

std::string Process::errors() const {
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t count = 0;
       (count = pread(errors_, block.data(), block.size(), std::ssize(text))) > 0;) {
    text.append(block.data(), count);
  }
  return trim(text);
}

Output run(const Strings& command, Seconds limit) {
  const auto deadline = Clock::now() + time_limit(limit);
  Process process(command, Process::Errors::with_output);
  Strings lines;
  while (const auto line = process.read_line(deadline)) lines.push_back(*line);
  return {.text = join(lines, "\n"), .ending = process.wait(deadline)};
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "kindling-XXXXXX";
  checked(mkdtemp(name.data()) == nullptr ? -1 : 0, "mkdtemp");
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace kindling::doctor
