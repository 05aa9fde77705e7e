// TensorBoard events. Delete this with src/train/tensorboard/.
#include <kindling/train/record.h>

#include <fstream>

#include "../support/checks.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

void end_epoch(RunRecord& run, int64_t epoch, double loss) {
  run.history.push_back({epoch, {{"loss", loss}, {"seconds", 2}}});
  for (const Observer& observer : observers()) {
    if (observer.after_epoch) observer.after_epoch(run);
  }
}

TEST(TensorBoard, ReadsEachEpochOnceAfterCrashesAndResumes) {
  SKIP_WITHOUT_PYTHON();
  const testing::TempDir dir;
  RunRecord run;
  run.folder = dir.path();
  end_epoch(run, 1, 0.5);
  end_epoch(run, 2, 9);
  run.history.pop_back();  // The checkpoint was a step behind.
  end_epoch(run, 2, 0.25);
  const auto file = dir.path() / "events.out.tfevents.kindling";
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 5);
  end_epoch(run, 300, -1);

  ASSERT_TRUE(testing::run_python("train/read_events.py", dir.path()));
  EXPECT_EQ(read_file(dir.path() / "scalars.txt"),
            "loss 1 0.5\nloss 2 0.25\nloss 300 -1.0\n"
            "seconds 1 2.0\nseconds 2 2.0\nseconds 300 2.0\n");
}

TEST(TensorBoard, AnOpenReaderSeesNewEpochs) {
  const testing::TempDir dir;
  RunRecord run;
  run.folder = dir.path();
  end_epoch(run, 1, 0.5);
  std::ifstream reader(dir.path() / "events.out.tfevents.kindling", std::ios::ate);
  const auto before = reader.tellg();
  end_epoch(run, 2, 0.25);
  EXPECT_GT(reader.seekg(0, std::ios::end).tellg(), before);
}

}  // namespace
}  // namespace kindling
