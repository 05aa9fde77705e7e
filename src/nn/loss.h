// Losses.
#pragma once

#include <ATen/core/Tensor.h>

namespace kindling {

/// The mean softmax cross-entropy of `logits` [N, classes] against `labels` [N]. On a GPU one
/// kernel does the work of LibTorch's twenty, which a small model notices.
at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels, double smoothing = 0);

}  // namespace kindling
