// From an OpenCV image to a model's input. Training and inference both come through here.
#pragma once

#include <kindling/config/config.h>
#include <kindling/nn/model_info.h>

#include <ATen/core/Tensor.h>
#include <opencv2/core/mat.hpp>

namespace kindling {

/// The side that an image's short side is resized to, before its centre is cut out.
int64_t resized_side(const Preprocessing& preprocessing);

/// The first half, on the CPU: resizes with antialiasing, as Pillow does, and cuts `side` pixels
/// from the centre. From 8-bit gray or BGR to bytes [side, side, channels], gray or RGB.
at::Tensor fit_image(const cv::Mat& image, const Preprocessing& preprocessing, int64_t side);

/// The second half, on the device of `images` [N, side, side, channels]: augments and normalises
/// them into `out`, which is channels-last [N, channels, size, size].
void normalize_images(const at::Tensor& images, const Preprocessing& preprocessing,
                      const AugmentConfig& augment, const at::Tensor& out);

/// An uninitialised `out` for `normalize_images`.
at::Tensor empty_inputs(int64_t count, const Preprocessing& preprocessing,
                        at::TensorOptions options);

/// One input [channels, size, size] as an image again.
cv::Mat to_image(const at::Tensor& input, const Preprocessing& preprocessing);

}  // namespace kindling
