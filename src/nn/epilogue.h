// The terms that conv_norm() shares with its GPU back end.
#pragma once

#include <ATen/core/Tensor.h>

namespace kindling {

/// Max-pooling at stride 2. The 3x3 window is padded by 1, as in a ResNet.
enum class Pool : uint8_t { none, max2x2, max3x3 };

/// What follows the norm, in this order.
struct Epilogue {
  at::Tensor residual = {};
  bool relu = true;
  Pool pool = Pool::none;
};

/// The tensors and settings of a BatchNorm2d.
struct NormState {
  at::Tensor gamma, beta, running_mean, running_var, batches;
  double momentum;
  double eps;
};

}  // namespace kindling
