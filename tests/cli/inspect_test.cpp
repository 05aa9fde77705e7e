// The `inspect` command.
#include <kindling/cli/inspect.h>

#include <opencv2/imgcodecs.hpp>

#include "../support/checks.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

namespace fs = std::filesystem;

class Inspect : public ::testing::Test {
 protected:
  Inspect() {
    const std::string photo = read_file(KINDLING_SOURCE_DIR "/tests/data/images/accept/exif-6.jpg");
    for (const char* name : {"a/1.jpg", "a/2.jpg", "b/1.jpg"}) write_file(set() / name, {photo});
    write_file(set() / "a/notes.txt", {});
  }
  fs::path set() const { return dir_.path() / "set"; }
  fs::path out() const { return dir_.path() / "out"; }

  static std::string run(const fs::path& path, const fs::path& decoded, bool json, int status) {
    ::testing::internal::CaptureStdout();
    EXPECT_EQ(cli::inspect({path}, decoded, json), status);
    return ::testing::internal::GetCapturedStdout();
  }

 private:
  testing::TempDir dir_;
};

TEST_F(Inspect, ListsClassesAndWhatIsLeftOut) {
  const std::string printed = run(set(), "", false, 0);
  EXPECT_HAS(printed, "       1       1  a\n       1       0  b\n");
  EXPECT_HAS(printed, "a/notes.txt: not an image");
  EXPECT_HAS(printed, "3 readable, 0 refused, 1 skipped");
  EXPECT_HAS(run(set() / "a", "", false, 0), "Not a training set");
  EXPECT_HAS(run(set() / "gone", "", false, 1), "gone: No such file");
}

TEST_F(Inspect, JsonSurvivesANameThatIsNotUtf8) {
  write_file(set() / "b/\xE9.jpg", {});
  EXPECT_HAS(run(set(), "", true, 1), "b/\uFFFD.jpg\",\"reason\":\"the file is empty\"");
}

TEST_F(Inspect, WritesEachImageUnderANameOfItsOwn) {
  run(set(), out(), false, 0);
  for (const char* name : {"1.jpg.png", "1.jpg.2.png", "2.jpg.png"}) {
    EXPECT_EQ(cv::imread(out() / name).size(), cv::Size(48, 64)) << name;
  }
  EXPECT_FAILS(cli::inspect({set()}, set() / "a/notes.txt", false), "cannot write");
}

}  // namespace
}  // namespace kindling
