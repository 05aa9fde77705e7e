// Class folders and their split.
#include <kindling/data/folder.h>

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <set>

#include "../support/checks.h"
#include "../support/fuzz.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using Labels = std::vector<int64_t>;

class FolderTest : public ::testing::Test {
 protected:
  const fs::path& root() const { return dir_.path(); }
  void touch(const Names& names) const {
    for (const std::string& name : names) {
      fs::create_directories((root() / name).parent_path());
      const std::ofstream file(root() / name);
    }
  }
  Names relative(Names paths) const {
    for (std::string& path : paths) path.erase(0, root().string().size() + 1);
    return paths;
  }

 private:
  testing::TempDir dir_;
};

TEST_F(FolderTest, UsesAGivenSplitAndMatchesClassesByName) {
  touch({"Train/a/1.jpg", "Train/猫/deep/2.JPG", "Train/b/3", "valid/猫/4.png", "test/a/5.jpg"});
  const ImageFolder folder = scan_folder(root(), 0.5, 0);
  EXPECT_EQ(folder.classes, (Names{"a", "b", "猫"}));
  EXPECT_EQ(relative(folder.train.paths),
            (Names{"Train/a/1.jpg", "Train/b/3", "Train/猫/deep/2.JPG"}));
  EXPECT_EQ(folder.train.labels, (Labels{0, 1, 2}));
  EXPECT_EQ(folder.val.labels, Labels{2});
  EXPECT_EQ(relative(folder.ignored), Names{"test"});
  EXPECT_EQ(scan_for_eval(root(), {"猫", "a"}).labels, Labels{0});
  EXPECT_EQ(scan_for_eval(root() / "test", {"猫", "a"}).labels, Labels{1});
  touch({"valid/A/6.jpg"});
  EXPECT_FAILS(scan_folder(root(), 0.5, 0), "'A', which the training part lacks. Did you mean 'a'");
  EXPECT_FAILS(scan_for_eval(root(), {"猫"}), "'A', which the model lacks");
}

TEST_F(FolderTest, LeavesOutWhatIsNoImage) {
  touch({"a/1.jpg", "a/._1.jpg", "a/.cache/2.jpg", "a/Thumbs.db", "a/1.jpg:Zone.Identifier",
         "b/3.heic", "__MACOSX/a/4.jpg", ".git/5.jpg", "notes/labels.TXT", "loose.jpg"});
  ASSERT_EQ(mkfifo((root() / "b/pipe").c_str(), 0600), 0);
  const ImageFolder folder = scan_folder(root(), 0, 0);
  EXPECT_EQ(relative(folder.train.paths), (Names{"a/1.jpg", "b/3.heic"}));
  EXPECT_EQ(relative(folder.ignored), (Names{"loose.jpg", "a/1.jpg:Zone.Identifier", "a/Thumbs.db",
                                             "b/pipe", "notes/labels.TXT", "notes"}));
}

TEST_F(FolderTest, TellsAClassCalledTrainFromAPart) {
  touch({"x/bus/1.jpg", "x/train/2.jpg", "y/train/a/1.jpg", "y/train/b/2.jpg", "y/extra/3.jpg",
         "z/valid/1.jpg", "z/invalid/2.jpg"});
  EXPECT_EQ(scan_folder(root() / "x", 0, 0).classes, (Names{"bus", "train"}));
  EXPECT_EQ(scan_folder(root() / "y", 0, 0).classes, (Names{"a", "b"}));
  EXPECT_EQ(scan_folder(root() / "z", 0, 0).classes, (Names{"invalid", "valid"}));
}

TEST_F(FolderTest, FollowsLinksButNotInCircles) {
  touch({"set/a/1.jpg", "elsewhere/2.jpg"});
  fs::create_symlink("../elsewhere", root() / "set/b");
  fs::create_symlink(".", root() / "set/a/self");
  fs::create_symlink("..", root() / "set/a/up");
  fs::create_symlink("../..", root() / "set/a/top");
  fs::create_symlink("../set", root() / "elsewhere/back");
  fs::create_symlink("gone", root() / "set/a/broken.jpg");
  EXPECT_EQ(relative(scan_folder(root() / "set", 0, 0).train.paths),
            (Names{"set/a/1.jpg", "set/a/broken.jpg", "set/b/2.jpg"}));
}

TEST_F(FolderTest, SplitsAreStratifiedDisjointAndComplete) {
  const Labels sizes = {1, 2, 7, 60};
  for (int label = 0; label < 4; ++label) {
    for (int i = 0; i < sizes[label]; ++i) touch({text(label, "/", i, ".jpg")});
  }
  std::mt19937_64 random = testing::seeded(1);
  for (int seed = 0; seed < 40; ++seed) {
    const double share = std::uniform_real_distribution(0.01, 0.9)(random);
    const ImageFolder folder = scan_folder(root(), share, seed);
    std::set<std::string> all(folder.train.paths.begin(), folder.train.paths.end());
    for (const std::string& path : folder.val.paths) EXPECT_TRUE(all.insert(path).second);
    EXPECT_EQ(all.size(), 70);
    for (int label = 0; label < 4; ++label) {
      const int64_t held = std::ranges::count(folder.val.labels, label);
      EXPECT_NEAR(held, share * sizes[label], 1);
      EXPECT_LT(held, sizes[label]);
      EXPECT_EQ(held > 0, sizes[label] > 1);
    }
  }
}

TEST_F(FolderTest, ASplitDependsOnTheSeedAndNamesAlone) {
  for (int i = 0; i < 10; ++i) touch({text("a/", i, ".jpg"), text("b/", i, ".jpg")});
  const Names pinned = {"a/3.jpg", "a/8.jpg", "b/5.jpg", "b/8.jpg"};
  EXPECT_EQ(relative(scan_folder(root(), 0.2, 0).val.paths), pinned);
  EXPECT_EQ(relative(scan_folder(root() / "", 0.2, 0).val.paths), pinned);
  EXPECT_NE(relative(scan_folder(root(), 0.2, 1).val.paths), pinned);
}

TEST_F(FolderTest, SaysWhatIsWrongWithALayout) {
  touch({"flat/1.jpg", "one/a/1.jpg", "latin/\xE9t\xE9/1.jpg", "part/val/a/1", "part/val/b/1"});
  EXPECT_FAILS_AS(UsageError, scan_folder("", 0, 0), "data.root");
  EXPECT_FAILS(scan_folder(root() / "gone", 0, 0), "gone: No such file");
  EXPECT_FAILS(scan_folder(root() / "flat", 0, 0), "no class folders");
  EXPECT_FAILS(scan_folder(root() / "one", 0, 0), "at least two");
  EXPECT_FAILS(scan_folder(root() / "latin", 0, 0), "must be UTF-8");
  EXPECT_FAILS(scan_folder(root() / "part", 0, 0), "but no train/");
}

TEST_F(FolderTest, ListsFilesForPrediction) {
  touch({"d/z.jpg", "d/a/1.jpg", "d/.hidden.jpg", "d/notes.txt"});
  EXPECT_EQ(relative(list_files({root() / "gone", root() / "d", root() / "d/notes.txt"})),
            (Names{"gone", "d/a/1.jpg", "d/z.jpg", "d/notes.txt"}));
}

}  // namespace
}  // namespace kindling
