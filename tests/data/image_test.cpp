// Decoding image files as a viewer shows them.
#include <kindling/data/image.h>

#include <kindling/data/folder.h>
#include <kindling/data/image_header.h>

#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>

#include <array>
#include <thread>

#include "../support/checks.h"
#include "../support/fuzz.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

fs::path samples() { return KINDLING_SOURCE_DIR "/tests/data/images"; }

cv::Mat noise(int width, int height, int type = CV_8UC3) {
  cv::Mat image(height, width, type);
  cv::RNG(1).fill(image, cv::RNG::UNIFORM, 0, 256);
  return image;
}

std::string encode(const std::string& extension, const cv::Mat& image) {
  std::vector<uint8_t> bytes;
  cv::imencode(extension, image, bytes);
  return {bytes.begin(), bytes.end()};
}

std::vector<std::string> one_of_each_format() {
  std::vector<std::string> files;
  for (const char* extension : {".jpg", ".png", ".webp", ".tif", ".bmp", ".ppm"}) {
    files.push_back(encode(extension, noise(12, 10)));
  }
  return files;
}

/// Compares each file in `files` with its twin in `expected`, and returns how many there are.
size_t expect_twins(const fs::path& files, const fs::path& expected, double tolerance) {
  const std::vector<std::string> paths = list_files({files});
  ::testing::internal::CaptureStderr();
  for (const fs::path path : paths) {
    const cv::Mat twin = cv::imread(expected / (path.filename().string() + ".png"));
    const cv::Mat image = read_image(path);
    const bool alike = image.size() == twin.size() && image.type() == CV_8UC3 &&
                       cv::norm(image, twin, cv::NORM_L1) < tolerance * 3 * twin.size().area();
    EXPECT_TRUE(alike) << path;
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  return paths.size();
}

TEST(Image, SamplesDecodeAsAViewerShowsThem) {
  EXPECT_EQ(expect_twins(samples() / "accept", samples() / "expected", 6), 12);
}

TEST(Image, AgreesWithPillowOnEachModeAndOrientation) {
  SKIP_WITHOUT_PYTHON();
  const testing::TempDir dir;
  ASSERT_TRUE(testing::run_python("data/save_with_pillow.py", dir.path()));
  EXPECT_EQ(expect_twins(dir.path() / "files", dir.path() / "expected", 1.5), 80);
}

TEST(Image, RefusalsGiveTheReasonAlone) {
  const fs::path bad = samples() / "refuse";
  EXPECT_FAILS(read_image(bad / "claims-900-megapixels.png"), "30000 x 30000 pixels is past");
  EXPECT_FAILS(read_image(bad / "cut-short.jpg"), "cut short");
  EXPECT_FAILS(read_image(bad / "empty.jpg"), "empty");
  EXPECT_FAILS(read_image(bad / "error-page.jpg"), "a web page");
  EXPECT_EQ(testing::message_of<Error>([&] { read_image(bad / "gone"); }),
            "No such file or directory");
  EXPECT_FAILS(decode_image("GIF89a"), "GIF is not supported");
  EXPECT_FAILS(decode_image("\0\0\0\x18"s + "ftypheic"), "HEIC is not supported");
  EXPECT_FAILS(decode_image("version https://git-lfs.github.com/spec/v1"), "Git LFS");
  EXPECT_FAILS(decode_image("P5 # wide\n20000 20000 255\n"), "past the limit");
  EXPECT_FAILS(decode_image("P5 1 1 1023\n.."), "not 1023");
  EXPECT_FAILS(decode_image(encode(".tif", noise(4, 4, CV_32FC1))), "floating-point");
}

TEST(Image, AFileCutAnywhereIsRefused) {
  ::testing::internal::CaptureStderr();  // OpenCV prints a line of its own for some formats.
  for (const std::string& file : one_of_each_format()) {
    EXPECT_EQ(decode_image(file).size(), cv::Size(12, 10));
    for (size_t size = 0; size < file.size(); ++size) {
      EXPECT_THROW(decode_image(file.substr(0, size)), Error) << file.substr(0, 2) << size;
    }
  }
  ::testing::internal::GetCapturedStderr();
}

TEST(Image, DamageInsideAFileIsFound) {
  std::string jpeg = encode(".jpg", noise(64, 64));
  ::testing::internal::CaptureStderr();
  EXPECT_FAILS(decode_image(jpeg.erase(1500, 1500)), "premature end of data segment");
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  std::string png = encode(".png", noise(64, 64));
  png[1500] ^= 1;
  EXPECT_FAILS(decode_image(png), "damaged PNG");
}

TEST(Image, WhatCamerasAddToAJpegIsHarmless) {
  const std::string jpeg = encode(".jpg", noise(16, 16));
  const std::string padded = std::string(jpeg).insert(jpeg.size() - 2, 40, '\0');
  const std::string bad_exif = std::string(jpeg).insert(2, "\xFF\xE1\0\x0A"s + "Exif\0\0MM"s);
  const size_t tables = jpeg.find("\xFF\xC4");  // A webcam's frames rely on the standard ones.
  const size_t scan = jpeg.find("\xFF\xDA");
  const std::string no_tables = std::string(jpeg).erase(tables, scan - tables);
  const std::string gap = std::string(jpeg).insert(tables, 3, '\0');
  std::string odd_scan = jpeg;
  odd_scan.at(scan + 12) = 0;  // The last coefficient, which a baseline file has no use for.
  for (const std::string& file : {jpeg + "a video", padded, bad_exif, no_tables, gap, odd_scan}) {
    EXPECT_EQ(cv::norm(decode_image(file), decode_image(jpeg)), 0);
  }
}

TEST(Image, ABmpIsTransparentWhereItsHeaderSaysSo) {
  const auto one_black_pixel = [](uint32_t alpha_mask) {
    std::array<uint32_t, 31> words = {126, 0, 122, 108, 1,        1,      0x200001, 3,         4,
                                      0,   0, 0,   0,   0xFF0000, 0xFF00, 0xFF,     alpha_mask};
    const std::string bmp = "BM" + std::string(reinterpret_cast<char*>(words.data()), sizeof words);
    return decode_image(bmp).at<cv::Vec3b>(0, 0);
  };
  EXPECT_EQ(one_black_pixel(0), cv::Vec3b(0, 0, 0));
  EXPECT_EQ(one_black_pixel(0xFF000000), cv::Vec3b(255, 255, 255));
}

TEST(Image, AThumbnailDoesNotHideACut) {
  std::string jpeg = encode(".jpg", noise(64, 64)).insert(2, "\xFF\xE1\0\x06\xFF\xD8\xFF\xD9"s);
  EXPECT_FAILS(decode_image(jpeg.erase(2000)), "cut short");
}

TEST(Image, ReducedScaleKeepsTwiceTheSide) {
  const std::string jpeg = encode(".jpg", noise(400, 256));
  const std::map<int, int> heights = {{0, 256}, {65, 256}, {64, 128}, {32, 64}, {16, 32}, {1, 32}};
  for (const auto& [side, height] : heights) EXPECT_EQ(decode_image(jpeg, side).rows, height);
  EXPECT_EQ(read_image(samples() / "accept/exif-6.jpg", 12).size(), cv::Size(24, 32));
}

TEST(Image, AnyRegionBecomesBgr8) {
  const auto corner = [](int type, const cv::Scalar& value) {
    cv::Mat whole = cv::Mat::zeros(6, 6, type);
    return to_bgr8(whole(cv::Rect(1, 2, 3, 3)).setTo(value)).at<cv::Vec3b>(2, 2);
  };
  EXPECT_EQ(corner(CV_8UC1, {9}), cv::Vec3b(9, 9, 9));
  EXPECT_EQ(corner(CV_8UC3, {1, 2, 3}), cv::Vec3b(1, 2, 3));
  EXPECT_EQ(corner(CV_16UC3, {257, 0, 65535}), cv::Vec3b(1, 0, 255));
  EXPECT_EQ(corner(CV_8UC4, {0, 100, 255, 51}), cv::Vec3b(204, 224, 255));
  EXPECT_EQ(corner(CV_16UC4, {0, 0, 0, 0}), cv::Vec3b(255, 255, 255));
  EXPECT_FAILS(corner(CV_32FC3, {}), "CV_32FC3");
  EXPECT_FAILS(corner(CV_8UC2, {}), "CV_8UC2");
  EXPECT_FAILS(to_bgr8({}), "empty");
}

TEST(Image, OneThreadsDamageIsNotAnothers) {
  const std::string good = encode(".jpg", noise(64, 64));
  const std::string bad = std::string(good).erase(1500, 1500);
  const std::jthread other([&] {
    for (int i = 0; i < 200; ++i) EXPECT_THROW(decode_image(bad), Error);
  });
  for (int i = 0; i < 200; ++i) EXPECT_NO_THROW(decode_image(good));
}

TEST(Image, Fuzz) {
  std::vector<std::string> files = one_of_each_format();
  for (const std::string& path : list_files({samples() / "accept"})) {
    files.push_back(read_file(path));
  }
  testing::fuzz(files, 5000, [](std::string_view file) {
    const ImageHeader header = read_image_header(file);
    if (header.width > 500 || header.height > 500) return;
    // The pixel limit holds only if the decoder finds the size that the header reader found.
    EXPECT_EQ(decode_image(file).size().area(), header.width * header.height) << header.format;
  });
}

}  // namespace
}  // namespace kindling
