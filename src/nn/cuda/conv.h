// Convolutions of channels-last tensors through cuDNN's graph API. Unlike LibTorch's, these keep
// their tuning between runs.
#pragma once

#include <ATen/core/Tensor.h>

namespace kindling::cuda {

struct Geometry {
  int64_t stride = 1;
  int64_t padding = 0;

  int64_t output(int64_t side, int64_t kernel) const {
    return (side + 2 * padding - kernel) / stride + 1;
  }
};

/// An uninitialised channels-last tensor, on the device and of the type of `like`.
at::Tensor empty_nhwc(at::IntArrayRef sizes, const at::Tensor& like);
at::Tensor empty_output(const at::Tensor& x, const at::Tensor& weight, Geometry geometry);

at::Tensor conv(const at::Tensor& x, const at::Tensor& weight, Geometry geometry);

/// relu(conv + residual + bias) in one kernel, or an undefined tensor where cuDNN has none.
/// `residual` may be undefined.
at::Tensor conv_bias(const at::Tensor& x, const at::Tensor& weight, Geometry geometry,
                     const at::Tensor& bias, const at::Tensor& residual, bool relu);

at::Tensor conv_input_grad(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& weight,
                           Geometry geometry);
at::Tensor conv_weight_grad(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& weight,
                            Geometry geometry);

}  // namespace kindling::cuda
