// Augmentation and normalisation against LibTorch's own operators.
#include <kindling/data/transform.h>

#include <ATen/ATen.h>
#include <opencv2/core.hpp>

#include <set>

#include "../support/devices.h"

namespace kindling {
namespace {

using testing::error_of;

const Preprocessing kColour{.size = 11, .mean = {0.1, 0.5, 0.9}, .std = {0.2, 0.3, 0.4}};

at::Tensor as_floats(const at::Tensor& images) {
  return images.permute({0, 3, 1, 2}).to(at::kDouble);
}

at::Tensor normalized(const at::Tensor& floats) {
  return (floats / 255 - at::tensor(kColour.mean).view({3, 1, 1})) /
         at::tensor(kColour.std).view({3, 1, 1});
}

class Transform : public testing::OnTarget {
 protected:
  static at::Tensor apply(const at::Tensor& images, const AugmentConfig& augment) {
    const at::Tensor out =
        empty_inputs(images.size(0), kColour, at::device(device()).dtype(type())).fill_(NAN);
    normalize_images(images.to(device()), kColour, augment, out);
    return out.cpu();
  }
};
FOR_EACH_PRECISION(Transform);

TEST_P(Transform, NormalizesAndResizes) {
  for (const int64_t side : {11, 14}) {
    const at::Tensor images = at::randint(256, {5, side, side, 3}, at::kByte);
    EXPECT_LE(error_of(apply(images, {}),
                       normalized(at::upsample_bilinear2d(as_floats(images), {11, 11}, false))),
              rounding());
  }
}

TEST_P(Transform, DrawsEveryFlipAndShift) {
  const at::Tensor image = at::randint(256, {1, 11, 11, 3}, at::kByte);
  const at::Tensor padded = at::constant_pad_nd(as_floats(image), {1, 1, 1, 1});
  std::vector<at::Tensor> variants;
  for (int place = 0; place < 9; ++place) {
    variants.push_back(normalized(padded.narrow(2, place / 3, 11).narrow(3, place % 3, 11))[0]);
    variants.push_back(variants.back().flip(2));
  }
  std::set<size_t> seen;
  for (const at::Tensor& result :
       apply(image.repeat({300, 1, 1, 1}), {.flip = true, .shift = 1}).unbind()) {
    const auto match = std::ranges::find_if(
        variants, [&](const auto& v) { return error_of(result, v) <= rounding(); });
    ASSERT_NE(match, variants.end());
    seen.insert(match - variants.begin());
  }
  EXPECT_EQ(seen.size(), 18U);
}

TEST_P(Transform, CropsCoverTheStatedShareOfTheArea) {
  // Red is a pixel's column and green its row, so the corners of a crop tell its size.
  const at::Tensor ramp = at::arange(256, at::kByte).expand({256, 256});
  const at::Tensor image = at::stack({ramp, ramp.t(), ramp}, 2);
  const at::Tensor results = apply(image.repeat({200, 1, 1, 1}), {.min_area = 0.3}).to(at::kDouble);
  const at::Tensor across = results.select(2, 10).select(2, 10) - results.select(2, 0).select(2, 0);
  const at::Tensor areas = across.select(1, 0) * 0.2 * across.select(1, 1) * 0.3 * (1.1 * 1.1);
  EXPECT_NEAR(areas.min().item<double>(), 0.32, 0.04);
  EXPECT_NEAR(areas.max().item<double>(), 0.95, 0.06);
}

TEST(FitImage, AveragesWhenItShrinksAndKeepsTheCentre) {
  cv::Mat stripes(70, 210, CV_8UC3, cv::Scalar(255, 255, 255));
  stripes.colRange(60, 150) = cv::Scalar(0, 0, 0);
  for (int x = 60; x < 150; x += 2) stripes.col(x) = cv::Scalar(200, 100, 0);
  const at::Tensor fitted =
      fit_image(stripes, {.size = 10, .mean = {}, .std = {}}, 10).to(at::kInt);
  EXPECT_LE((fitted - at::tensor({0, 50, 100})).abs().max().item<int>(), 3);
}

TEST(FitImage, TakesStripsAndGray) {
  const Preprocessing gray{.size = 8, .channels = 1, .mean = {}, .std = {}};
  EXPECT_TRUE(fit_image(cv::Mat(1, 60'000, CV_8UC3, cv::Scalar::all(9)), gray, 8)
                  .equal(at::full({8, 8, 1}, 9, at::kByte)));
  EXPECT_TRUE(fit_image(cv::Mat(3, 2, CV_8UC1, cv::Scalar(7)), kColour, 11)
                  .equal(at::full({11, 11, 3}, 7, at::kByte)));
}

}  // namespace
}  // namespace kindling
