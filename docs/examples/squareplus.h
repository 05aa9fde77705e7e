// A custom operator: squareplus, a smooth ReLU.
#pragma once

#include <ATen/core/Tensor.h>

/// (x + sqrt(x * x + 4)) / 2, for each element.
at::Tensor squareplus(const at::Tensor& x);
