// Whole files and downloads.
#include <kindling/config/files.h>

#include <sys/resource.h>
#include <sys/stat.h>

#include <kindling/config/download.h>

#include <csignal>

#include "../support/http_server.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

namespace fs = std::filesystem;

TEST(Files, AreWrittenAndReadWhole) {
  const testing::TempDir dir;
  const fs::path path = dir.path() / "new/file";
  write_file(path, {"a longer text"});
  write_file(path, {"ab", "", "c"});
  EXPECT_EQ(read_file(path), "abc");
  EXPECT_EQ(map_file(path).bytes, "abc");
  EXPECT_FAILS(read_file(path, 2), "larger than the limit");
  EXPECT_FAILS(read_file(dir.path()), "Is a directory");
  EXPECT_FAILS(map_file(dir.path() / "gone"), "gone: No such file");
  ASSERT_EQ(mkfifo((dir.path() / "pipe").c_str(), 0600), 0);
  EXPECT_FAILS(write_file(dir.path() / "pipe", {"abc"}), "a device or a pipe");
}

TEST(Files, AFailedWriteKeepsTheOldContentAndLeavesNoDraft) {
  const testing::TempDir dir;
  write_file(dir.path() / "file", {"old"});
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small = {4, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string message =
      testing::message_of<Error>([&] { write_file(dir.path() / "file", {"too long"}); });
  setrlimit(RLIMIT_FSIZE, &before);
  std::ignore = std::signal(SIGXFSZ, handler);
  EXPECT_HAS(message, "File too large");
  EXPECT_EQ(read_file(dir.path() / "file"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(dir.path()), {}), 1);
}

TEST(Files, ConcurrentWritersNeverMix) {
  const testing::TempDir dir;
  const auto write_and_read = [&](char letter) {
    const std::string part(20'000, letter);
    for (int round = 0; round < 15; ++round) {
      write_file(dir.path() / "file", {part, part});
      const std::string seen = read_file(dir.path() / "file");
      EXPECT_TRUE(seen == std::string(40'000, seen[0]));
    }
  };
  const std::jthread first(write_and_read, 'a');
  const std::jthread second(write_and_read, 'b');
  write_and_read('c');
}

TEST(Files, TheCacheFollowsTheEnvironment) {
  const testing::ScopedVariable no_own("KINDLING_CACHE", "");
  const testing::ScopedVariable no_xdg("XDG_CACHE_HOME", "");
  const testing::ScopedVariable home("HOME", "/h");
  EXPECT_EQ(cache_dir(), "/h/.cache/kindling");
  const testing::ScopedVariable xdg("XDG_CACHE_HOME", "/x");
  EXPECT_EQ(cache_dir(), "/x/kindling");
  const testing::ScopedVariable own("KINDLING_CACHE", "/k");
  EXPECT_EQ(cache_dir(), "/k");
}

TEST(Download, ReturnsTheBodyOrTheReason) {
  testing::HttpServer server;
  const std::string body("a\n\0b\n", 5);
  server.serve("/whole", body);
  server.serve("/half", body, 5);
  EXPECT_EQ(download(server.url() + "/whole"), body);
  EXPECT_FAILS(download(server.url() + "/half"), "5 bytes");
  EXPECT_FAILS(download(server.url() + "/gone"), "returned error: 404");
  const testing::TempDir empty;
  const testing::ScopedVariable path("PATH", empty.path());
  EXPECT_FAILS(download(server.url() + "/whole"), "need the curl program");
}

TEST(Download, KeepsTheTokenFromOtherHosts) {
  testing::HttpServer hub;
  testing::HttpServer storage;
  hub.redirect("/file", storage.url("localhost") + "/blob");
  storage.serve("/blob", "content");
  EXPECT_EQ(download(hub.url() + "/file", "secret"), "content");
  EXPECT_HAS(hub.requests().at(0), "Authorization: Bearer secret");
  EXPECT_EQ(storage.requests().at(0).find("secret"), std::string::npos);
  EXPECT_FAILS(download(hub.url() + "/file", "a\nHost: b"), "one short line");
}

}  // namespace
}  // namespace kindling
