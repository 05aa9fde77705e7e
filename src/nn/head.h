// A classifier's head.
#pragma once

#include <torch/nn/modules/linear.h>

namespace kindling {

/// linear(x.mean({2, 3})). On a GPU a small one takes two kernels a step, instead of fifteen.
at::Tensor pool_linear(const at::Tensor& x, torch::nn::Linear& linear);

}  // namespace kindling
