// Fashion-MNIST and the drawn shapes.
#include <kindling/data/fashion_mnist.h>
#include <kindling/data/shapes.h>

#include <zlib.h>

#include <opencv2/core.hpp>

#include <algorithm>

#include "../support/fuzz.h"
#include "../support/http_server.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr const char* debian = "/usr/share/datasets/fashion-mnist";
constexpr const char* images_name = "t10k-images-idx3-ubyte";
constexpr const char* labels_name = "t10k-labels-idx1-ubyte";

std::string two_images() { return "\0\0\x08\3\0\0\0\2\0\0\0\2\0\0\0\2\1\2\3\4\5\6\7\xFF"s; }
std::string two_labels() { return "\0\0\x08\1\0\0\0\2\x09\0"s; }

void write_gzip(const std::string& path, const std::string& content) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, content.data(), content.size());
  gzclose(file);
}

class FashionMnist : public ::testing::Test {
 protected:
  const fs::path& dir() const { return dir_.path(); }

 private:
  testing::TempDir dir_;
  testing::ScopedVariable cache_{"KINDLING_CACHE", dir_.path() / "cache"};
};

TEST_F(FashionMnist, ReadsPlainAndGzippedFilesFromARoot) {
  EXPECT_FAILS(read_fashion_mnist(dir(), false), "idx3-ubyte.gz: No such file");
  const std::string packed = dir() / (images_name + ".gz"s);
  write_gzip(packed, two_images());
  write_file(dir() / labels_name, {two_labels()});
  const LabelledImages set = read_fashion_mnist(dir(), false);
  EXPECT_EQ(set.side, 2);
  EXPECT_EQ(set.pixels, (std::vector<uint8_t>{1, 2, 3, 4, 5, 6, 7, 255}));
  EXPECT_EQ(set.labels, (std::vector<int64_t>{9, 0}));

  std::string damaged = read_file(packed);
  damaged[20] ^= 1;
  write_file(packed, {damaged});
  EXPECT_FAILS(read_fashion_mnist(dir(), false), "is damaged");
}

TEST_F(FashionMnist, RefusesFilesThatDisagree) {
  EXPECT_FAILS(parse_idx(two_labels(), two_images()), "not IDX");
  EXPECT_FAILS(parse_idx(two_images() + "x", two_labels()), "not 2 images");
  EXPECT_FAILS(parse_idx(two_images(), two_labels() + "x"), "one label for each");
  EXPECT_FAILS(parse_idx(two_images(), two_labels().replace(8, 1, "\x0A")), "not 10");
}

TEST_F(FashionMnist, ReadsDebiansPackageAndRepairsItsCache) {
  if (!fs::exists(debian)) GTEST_SKIP() << "dataset-fashion-mnist is not installed";
  const LabelledImages set = read_fashion_mnist("", false);
  EXPECT_EQ(set.pixels.size(), 10'000 * 28 * 28);
  EXPECT_EQ(fashion_mnist_classes().at(set.labels[0]), "Ankle boot");
  for (int label = 0; label < 10; ++label) EXPECT_EQ(std::ranges::count(set.labels, label), 1000);

  const fs::path cached = dir() / "cache/fashion-mnist" / images_name;
  const std::string content = read_file(cached);
  write_file(cached, {std::string(content).replace(5000, 4, "oops")});
  EXPECT_TRUE(read_fashion_mnist("", false).pixels == set.pixels);
  EXPECT_TRUE(read_file(cached) == content);
}

TEST_F(FashionMnist, DownloadsOnce) {
  if (!fs::exists(debian)) GTEST_SKIP() << "dataset-fashion-mnist is not installed";
  testing::HttpServer server;
  for (const char* name : {images_name, labels_name}) {
    server.serve(text("/", name, ".gz"), read_file(text(debian, "/", name, ".gz")));
  }
  for (int i = 0; i < 2; ++i) EXPECT_EQ(fetch_fashion_mnist(server.url(), false).side, 28);
  EXPECT_EQ(server.requests().size(), 2);
}

TEST_F(FashionMnist, RefusesADownloadOfOtherContent) {
  testing::HttpServer server;
  write_gzip(dir() / "other", two_labels());
  server.serve(text("/", labels_name, ".gz"), read_file(dir() / "other"));
  EXPECT_FAILS(fetch_fashion_mnist(server.url(), false), "is not Fashion-MNIST's");
  EXPECT_FALSE(fs::exists(dir() / "cache"));
}

TEST_F(FashionMnist, Fuzz) {
  testing::fuzz({two_images() + two_labels()}, 5000, [](std::string_view both) {
    const size_t cut = both.size() - std::min(both.size(), two_labels().size());
    const LabelledImages set = parse_idx(both.substr(0, cut), both.substr(cut));
    EXPECT_EQ(set.pixels.size(), set.labels.size() * set.side * set.side);
    EXPECT_LE(std::ranges::max(set.labels), 9);
  });
}

TEST(Shapes, HaveTheColourAndFormOfTheirName) {
  for (int seed = 0; seed < 200; ++seed) {
    const std::string name = shape_classes().at(seed % 4);
    cv::Mat channel;
    cv::extractChannel(draw_shape(seed % 4, 32, seed), channel, name.starts_with("red") ? 2 : 0);
    std::vector<cv::Point> lit;
    cv::findNonZero(channel > 150, lit);
    ASSERT_GT(lit.size(), 50);
    const double side = lit.back().y - lit.front().y + 1;
    EXPECT_EQ(static_cast<double>(lit.size()) / side / side > 0.6, name.ends_with("disc"));
  }
}

TEST(Shapes, DependOnTheSeedAlone) {
  EXPECT_EQ(cv::norm(draw_shape(1, 32, 5), draw_shape(1, 32, 5)), 0);
  EXPECT_GT(cv::norm(draw_shape(1, 32, 5), draw_shape(1, 32, 6)), 0);
  EXPECT_FAILS(draw_shape(0, 4, 0), "at least 8");
}

}  // namespace
}  // namespace kindling
