// The data sets that `data.name` can name out of the box.
#include <kindling/config/error.h>
#include <kindling/data/fashion_mnist.h>
#include <kindling/data/image_dataset.h>
#include <kindling/data/shapes.h>

#include <ATen/ops/arange.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>
#include <opencv2/core.hpp>

namespace kindling {
namespace {

Preprocessing centred(int64_t size, int64_t channels) {
  return {.size = size,
          .channels = channels,
          .mean = std::vector(channels, 0.5),
          .std = std::vector(channels, 0.25)};
}

Data folder(const DataSpec& spec) {
  const DataConfig& config = spec.config.data;
  if (config.root.empty()) throw UsageError("name your folder of images: data.root=PATH");
  ImageFolder found = scan_folder(config.root, config.val_share, spec.config.seed);
  const Preprocessing imagenet{.size = 224,
                               .channels = 3,
                               .crop = spec.config.augment.min_area < 1 ? 0.875 : 1,
                               .mean = {0.485, 0.456, 0.406},
                               .std = {0.229, 0.224, 0.225}};
  return image_data(spec, imagenet, std::move(found.classes), image_files(std::move(found.train)),
                    image_files(std::move(found.val)));
}

Data fashion_mnist(const DataSpec& spec) {
  const auto part = [&](bool train) {
    const auto set =
        std::make_shared<LabelledImages>(read_fashion_mnist(spec.config.data.root, train));
    const int side = static_cast<int>(set->side);
    const at::Tensor pixels = at::from_blob(
        set->pixels.data(), {std::ssize(set->labels), side, side, 1}, [set](void*) {}, at::kByte);
    return Images{
        .read = [=](int64_t i, int) { return cv::Mat(side, side, CV_8U, pixels[i].data_ptr()); },
        .targets = at::tensor(set->labels),
        .pixels = pixels};
  };
  const Preprocessing own{.size = 28, .channels = 1, .mean = {0.286}, .std = {0.353}};
  Images train = part(true);
  return image_data(spec, own, fashion_mnist_classes(), std::move(train), part(false));
}

/// `data.count` images for training, and a quarter as many others for validation. `draw` gets the
/// label, the side and a seed.
Data drawn(const DataSpec& spec, const Preprocessing& own, std::vector<std::string> classes,
           const std::function<cv::Mat(int64_t, int, uint64_t)>& draw) {
  const int64_t count = spec.config.data.options.integer("count", 4096, 4, 100'000'000);
  const auto part = [&, kinds = std::ssize(classes)](int64_t first, int64_t size) {
    const uint64_t seed = (static_cast<uint64_t>(spec.config.seed) << 32U) + first;
    return Images{.read = [=](int64_t i, int side) { return draw(i % kinds, side, seed + i); },
                  .targets = at::arange(size).remainder(kinds)};
  };
  return image_data(spec, own, std::move(classes), part(0, count), part(count, count / 4));
}

Data shapes(const DataSpec& spec) {
  return drawn(spec, centred(32, 3), shape_classes(), draw_shape);
}

/// Nothing can be learnt from it: it gives `bench` inputs of any shape.
Data noise(const DataSpec& spec) {
  const Options& options = spec.config.data.options;
  const int channels = options.flag("gray", false) ? 1 : 3;
  std::vector<std::string> classes(options.integer("classes", 10, 2, 100'000));
  for (size_t i = 0; i < classes.size(); ++i) classes[i] = std::to_string(i);
  return drawn(spec, centred(32, channels), std::move(classes),
               [=](int64_t, int side, uint64_t seed) {
                 cv::Mat image(side, side, CV_8UC(channels));
                 cv::RNG(seed + 1).fill(image, cv::RNG::UNIFORM, 0, 256);
                 return image;
               });
}

const bool registered = register_data("folder", folder) && register_data("shapes", shapes) &&
                        register_data("fashion-mnist", fashion_mnist) &&
                        register_data("noise", noise);

}  // namespace
}  // namespace kindling
