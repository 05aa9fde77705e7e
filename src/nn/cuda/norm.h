// The host's side of kernels/norm.cu. All tensors are channels-last, with channels in eights.
#pragma once

#include <kindling/nn/epilogue.h>

#include <ATen/core/Tensor.h>

namespace kindling::cuda {

/// The result of `apply_norm`, and what its gradient needs.
struct Applied {
  at::Tensor y;
  at::Tensor open = {};     ///< A bit for each element of y: did ReLU let it through?
  at::Tensor winners = {};  ///< After pooling: the x that each element of y came from,
  at::Tensor places = {};   ///< and where in its window that was.
};

struct NormGrads {
  at::Tensor x, gamma, beta, residual = {};
};

/// The batch's scale, shift, mean and inverse deviation, as rows. Updates the running statistics.
/// `partials` is undefined, unless the convolution has summed x and its square already.
at::Tensor measure_norm(const at::Tensor& x, at::Tensor partials, const NormState& norm);

/// Reads only the first two rows of `stats`.
Applied apply_norm(const at::Tensor& x, const at::Tensor& stats, const Epilogue& epilogue,
                   bool training);

/// The gradient of y is `dy` plus `more`, if that is defined.
NormGrads norm_backward(at::Tensor dy, at::Tensor more, const at::Tensor& x,
                        const at::Tensor& stats, const Applied& applied, Pool pool,
                        bool with_residual);

}  // namespace kindling::cuda
