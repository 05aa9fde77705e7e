// The host's side of kernels/small_conv.cu. Tensors are channels-last.
#pragma once

#include <kindling/nn/cuda/conv.h>
#include <kindling/nn/epilogue.h>

namespace kindling::cuda {

/// Whether `small_conv` can do this convolution, and sooner than cuDNN.
bool is_small(const at::Tensor& x, const at::Tensor& weight, Geometry geometry);

/// `bias` is in floats. It does no pooling.
at::Tensor small_conv(const at::Tensor& x, const at::Tensor& weight, Geometry geometry,
                      const at::Tensor& bias, const Epilogue& epilogue);

}  // namespace kindling::cuda
