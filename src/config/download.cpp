// Downloads, through the curl program.
#include <kindling/config/download.h>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <kindling/config/descriptor.h>
#include <kindling/config/error.h>

#include <array>
#include <iostream>
#include <system_error>
#include <vector>

namespace kindling {
namespace {

constexpr size_t max_bytes = size_t{2} << 30;

struct Pipe {
  Descriptor out;
  Descriptor in;
};

Pipe make_pipe() {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// Runs curl with a short `input`, and returns whether it succeeded.
bool run_curl(std::vector<std::string> arguments, const std::string& input, std::string& output) {
  Pipe to_curl = make_pipe();
  Pipe from_curl = make_pipe();
  to_curl.in.write_all(input);
  to_curl.in.close();

  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, to_curl.out.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, from_curl.in.get(), STDOUT_FILENO);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw Error("downloads need the curl program: ", std::generic_category().message(failure));
  }

  from_curl.in.close();
  const bool complete = from_curl.out.read_all(output, 0, max_bytes);
  from_curl.out.close();
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return complete && status == 0;
}

}  // namespace

std::string download(const std::string& url, const std::string& token) {
  if (token.size() > 2048 || token.find_first_of("\r\n") != std::string::npos) {
    throw Error("the access token must be one short line");
  }
  std::cerr << text("Downloading ", url, "\n");
  // The token goes through stdin, where `ps` does not show it. curl drops the header when it is
  // redirected to another host.
  std::string body;
  // clang-format off
  const bool succeeded = run_curl(
      {"curl", "--disable", "--fail", "--location", "--globoff", "--proto", "=http,https",
       "--connect-timeout", "20", "--speed-time", "60", "--header", "@-",
       isatty(STDERR_FILENO) != 0 ? "--progress-bar" : "--silent",
       "--write-out", "\n%{errormsg}", "--url", url},
      token.empty() ? "" : text("Authorization: Bearer ", token, "\n"), body);
  // clang-format on
  if (body.size() > max_bytes) throw Error("cannot download ", url, ": it is larger than 2 GiB");
  const size_t end = body.rfind('\n');
  if (!succeeded) throw Error("cannot download ", url, ": ", body.substr(end + 1, 200));
  body.resize(end);
  return body;
}

}  // namespace kindling
