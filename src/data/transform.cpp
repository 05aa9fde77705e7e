#include <kindling/data/transform.h>

#include <kindling/config/error.h>
#include <kindling/nn/kernel.h>
#include <kindling/data/augment.cuh>

#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/_upsample_bilinear2d_aa.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/tensor.h>
#include <opencv2/imgproc.hpp>

#include <cmath>

namespace kindling {
namespace {

/// Shares the memory of bytes [height, width, channels].
cv::Mat as_mat(const at::Tensor& pixels) {
  return {static_cast<int>(pixels.size(0)), static_cast<int>(pixels.size(1)),
          CV_8UC(static_cast<int>(pixels.size(2))), pixels.data_ptr()};
}

/// The middle of `image`, placed as torchvision places it.
cv::Mat centre(const cv::Mat& image, int64_t width, int64_t height) {
  const auto start = [](int whole, int64_t part) {
    return static_cast<int>(std::nearbyint(static_cast<double>(whole - part) / 2));
  };
  return image({start(image.cols, width), start(image.rows, height), static_cast<int>(width),
                static_cast<int>(height)});
}

/// OpenCV's linear and cubic filters alias when they shrink. LibTorch has Pillow's.
at::Tensor resize(cv::Mat image, int64_t short_side, bool bicubic) {
  const int64_t shorter = std::min(image.rows, image.cols);
  constexpr int64_t kWidest = 16;  // Only the centre is kept, so a strip need not be scaled whole.
  image = centre(image, std::min<int64_t>(image.cols, kWidest * shorter),
                 std::min<int64_t>(image.rows, kWidest * shorter));
  if (!image.isContinuous()) image = image.clone();
  const std::array size{short_side * image.rows / shorter, short_side * image.cols / shorter};
  const at::Tensor pixels =
      at::from_blob(image.data, {1, image.rows, image.cols, image.channels()}, at::kByte)
          .permute({0, 3, 1, 2});
  const at::Tensor resized = bicubic ? at::_upsample_bicubic2d_aa(pixels, size, false)
                                     : at::_upsample_bilinear2d_aa(pixels, size, false);
  return resized[0].permute({1, 2, 0}).contiguous();
}

void augment_on_cpu(const at::Tensor& images, const at::Tensor& draws, const Augmentation& settings,
                    const at::Tensor& out) {
  const std::array<float, kDrawsPerImage> no_draws{};
  at::parallel_for(0, images.size(0), 1, [&](int64_t begin, int64_t end) {
    for (int64_t n = begin; n < end; ++n) {
      const View view(settings, draws.defined() ? draws.data_ptr<float>() + n * kDrawsPerImage
                                                : no_draws.data());
      const uint8_t* image = images.data_ptr<uint8_t>() + n * images.stride(0);
      float* pixel = out.data_ptr<float>() + n * out.stride(0);
      for (int y = 0; y < settings.size; ++y) {
        for (int x = 0; x < settings.size; ++x, pixel += settings.channels) {
          augment_pixel(settings, view, image, x, y, pixel);
        }
      }
    }
  });
}

}  // namespace

int64_t resized_side(const Preprocessing& preprocessing) {
  return static_cast<int64_t>(static_cast<double>(preprocessing.size) / preprocessing.crop);
}

at::Tensor fit_image(const cv::Mat& image, const Preprocessing& preprocessing, int64_t side) {
  const int64_t short_side = resized_side(preprocessing);
  const at::Tensor resized = std::min(image.rows, image.cols) == short_side
                                 ? at::Tensor()
                                 : resize(image, short_side, preprocessing.bicubic);
  const cv::Mat middle = centre(resized.defined() ? as_mat(resized) : image, side, side);

  at::Tensor pixels = at::empty({side, side, preprocessing.channels}, at::kByte);
  const bool colour = preprocessing.channels == 3;
  if (middle.channels() == 3) {
    cv::cvtColor(middle, as_mat(pixels), colour ? cv::COLOR_BGR2RGB : cv::COLOR_BGR2GRAY);
  } else if (colour) {
    cv::cvtColor(middle, as_mat(pixels), cv::COLOR_GRAY2RGB);
  } else {
    middle.copyTo(as_mat(pixels));
  }
  return pixels;
}

void normalize_images(const at::Tensor& images, const Preprocessing& preprocessing,
                      const AugmentConfig& augment, const at::Tensor& out) {
  const int64_t count = images.size(0);
  const int64_t size = preprocessing.size;
  TORCH_CHECK(images.scalar_type() == at::kByte && images.is_contiguous() &&
                  images.sizes() == at::IntArrayRef({count, images.size(1), images.size(1),
                                                     preprocessing.channels}) &&
                  out.sizes() == at::IntArrayRef({count, preprocessing.channels, size, size}) &&
                  out.is_contiguous(at::MemoryFormat::ChannelsLast) &&
                  out.device() == images.device() && preprocessing.channels <= 3,
              "cannot normalize images ", images.sizes(), " into ", out.sizes());
  Augmentation settings{.stored = static_cast<int>(images.size(1)),
                        .size = static_cast<int>(size),
                        .channels = static_cast<int>(preprocessing.channels),
                        .flip = augment.flip ? 1 : 0,
                        .shift = static_cast<int>(augment.shift),
                        .min_area = static_cast<float>(augment.min_area),
                        .scale = {},
                        .offset = {}};
  for (int c = 0; c < settings.channels; ++c) {
    settings.scale[c] = static_cast<float>(1 / (255 * preprocessing.std.at(c)));
    settings.offset[c] = static_cast<float>(-preprocessing.mean.at(c) / preprocessing.std.at(c));
  }
  const bool random = augment.flip || augment.shift > 0 || augment.min_area < 1;
  const at::Tensor draws =
      random ? at::rand({count, kDrawsPerImage}, images.options().dtype(at::kFloat)) : at::Tensor();
  if (images.is_cpu()) return augment_on_cpu(images, draws, settings, out);
  launch("augment.cu", text("augment<", kernel_type(out.scalar_type()), '>'),
         {.blocks = {count, ceil_div(size * size, 1024)}, .threads = {256, 1}, .early = true},
         images, draws, settings, out);
}

at::Tensor empty_inputs(int64_t count, const Preprocessing& preprocessing,
                        at::TensorOptions options) {
  return at::empty({count, preprocessing.channels, preprocessing.size, preprocessing.size},
                   options.device().is_cpu() ? options.dtype(at::kFloat) : options,
                   at::MemoryFormat::ChannelsLast);
}

cv::Mat to_image(const at::Tensor& input, const Preprocessing& preprocessing) {
  const at::Tensor values = input.cpu().permute({1, 2, 0}) * at::tensor(preprocessing.std) +
                            at::tensor(preprocessing.mean);
  const at::Tensor bgr = (values * 255).round().clamp(0, 255).to(at::kByte).flip(2).contiguous();
  return as_mat(bgr).clone();
}

}  // namespace kindling
