// A data set: noisy images of one dot. The target is no class, but the dot's place.
#include <kindling/data/image_dataset.h>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/rand.h>
#include <opencv2/imgproc.hpp>

namespace {

constexpr int kSide = 16;

/// `count` images, each with its dot's x and y as a share of the side.
kindling::Images draw(int64_t count, uint64_t seed) {
  const at::Tensor places = at::rand({count, 2}, at::detail::createCPUGenerator(seed));
  const auto read = [=](int64_t index, int /*side*/) {
    cv::Mat image(kSide, kSide, CV_8UC1);
    cv::RNG(seed + index + 1).fill(image, cv::RNG::UNIFORM, 0, 32);
    const cv::Point2f place(places[index][0].item<float>(), places[index][1].item<float>());
    cv::circle(image, place * kSide, 3, 255, cv::FILLED);
    return image;
  };
  return {.read = read, .targets = places};
}

kindling::Data make_dots(const kindling::DataSpec& spec) {
  const int64_t count = spec.config.data.options.integer("count", 2048, 4);
  const uint64_t seed = 2 * spec.config.seed;
  const auto preprocessing = kindling::choose_preprocessing(
      spec, {.size = kSide, .channels = 1, .mean = {0.15}, .std = {0.3}});
  // No augmentation is passed on: it would move the dot, and not its target.
  return {.train = std::make_shared<kindling::ImageDataset>(draw(count, seed), preprocessing),
          .val = std::make_shared<kindling::ImageDataset>(draw(count / 4, seed + 1), preprocessing),
          .outputs = 2,
          .preprocessing = preprocessing};
}

const bool registered = kindling::register_data("dots", make_dots);

}  // namespace
