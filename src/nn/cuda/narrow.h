// The host's side of kernels/narrow_conv.cu.
#pragma once

#include <kindling/nn/cuda/conv.h>
#include <kindling/nn/epilogue.h>

namespace kindling::cuda {

/// A stride-1 convolution that those kernels may do.
struct Narrow {
  int64_t inputs, outputs, taps, padding;
  int64_t height, width;  ///< Of the input.

  /// Whether they do, on this device and in this type.
  bool covered(at::Device device, at::ScalarType type) const;

  /// The convolution that takes dy to dx.
  Narrow mirrored() const;

  /// Row 0 is the weights for `forward`, and with `both` row 1 those for `mirrored().forward`.
  at::Tensor arrange(const at::Tensor& weight, bool both) const;

  /// The result and, with `measure`, the partial sums for `measure_norm`. `bias` is in floats.
  std::pair<at::Tensor, at::Tensor> forward(const at::Tensor& x, const at::Tensor& arranged,
                                            bool measure, const at::Tensor& bias = {},
                                            const Epilogue& epilogue = {.relu = false}) const;

  /// In floats, channels-last.
  at::Tensor weight_grad(const at::Tensor& dy, const at::Tensor& x) const;
};

}  // namespace kindling::cuda
