// Decides how a convolution is run.
#pragma once

#include <kindling/nn/cuda/narrow.h>

#include <optional>

namespace kindling::cuda {

/// `x` if it is of this type, channels-last and aligned for 16-byte loads, and else such a copy.
at::Tensor nhwc(const at::Tensor& x, at::ScalarType type);

/// A first layer of a few channels becomes a smaller convolution over patches (kernels/patches.cu).
/// Then what is narrow goes to kernels/narrow_conv.cu, and the rest to cuDNN.
class Lowering {
 public:
  Lowering(at::IntArrayRef input, const at::Tensor& weight, Geometry geometry, at::ScalarType type,
           bool with_input_grad);

  /// What the other functions take as `x` and `w`.
  at::Tensor input(const at::Tensor& original) const;
  at::Tensor weight(const at::Tensor& original) const;

  /// The result and, if asked and they come for free, the partial sums for `measure_norm`.
  std::pair<at::Tensor, at::Tensor> forward(const at::Tensor& x, const at::Tensor& w,
                                            bool measure = true) const;
  at::Tensor input_grad(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& w) const;

  /// In the type and layout of `original`.
  at::Tensor weight_grad(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& w,
                         const at::Tensor& original) const;

  Geometry geometry() const { return patched() ? Geometry{} : geometry_; }
  const std::optional<Narrow>& narrow() const { return narrow_; }

 private:
  bool patched() const { return channels_ % 8 != 0; }
  int64_t patch_channels() const;
  int64_t input_side(int64_t original) const;
  at::Tensor patches(const at::Tensor& x, Geometry from, int64_t height, int64_t width) const;

  int64_t channels_, kernel_;
  int64_t window_;  // The side of a patch.
  int64_t taps_;    // The side of the kernel, in patches.
  Geometry geometry_;
  at::ScalarType type_;
  bool with_input_grad_;
  std::optional<Narrow> narrow_;
};

}  // namespace kindling::cuda
