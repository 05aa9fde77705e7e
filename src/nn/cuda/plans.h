// Chooses among cuDNN's engines for a graph of operations, and remembers the choice between runs.
#pragma once

#include <kindling/nn/cuda/descriptor.h>

#include <ATen/core/Tensor.h>

#include <functional>
#include <string>
#include <vector>

namespace kindling::cuda {

/// Runs the `operations` on the current stream. They name each tensor by its index in `tensors`,
/// and `key` tells them apart from all others. False where cuDNN has no engine for them.
bool run_cudnn(const std::string& key, const std::function<std::vector<Descriptor>()>& operations,
               const std::vector<at::Tensor>& tensors);

}  // namespace kindling::cuda
