// The fused block: a convolution, its batch norm, and the residual, ReLU and pooling behind them.
#pragma once

#include <kindling/nn/epilogue.h>

#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>

namespace kindling {

/// pool(relu(norm(conv(x)) + residual)), of two ordinary modules that keep their ordinary names.
///
/// On a GPU it runs Kindling's kernels, and in inference it folds the norm into the weights. What
/// those do not cover (groups, dilation, a bias, channels not in eights) takes LibTorch's
/// operators.
at::Tensor conv_norm(const at::Tensor& x, torch::nn::Conv2d& conv, torch::nn::BatchNorm2d& norm,
                     const Epilogue& epilogue = {});

/// A square convolution without bias, padded so that only its stride changes the size.
torch::nn::Conv2d make_conv(int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride = 1);

}  // namespace kindling
