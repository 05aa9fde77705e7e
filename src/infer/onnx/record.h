// Records the operators that a forward pass calls.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <string>
#include <vector>

namespace kindling::onnx {

/// A tensor that depends on the model's input appears as a placeholder: a tensor on the meta
/// device, with a shape and no data. Any other is a copy of its value at the time of the call.
struct Call {
  std::string name;  ///< Such as `aten::conv2d`.
  std::vector<std::pair<std::string, c10::IValue>> arguments;
  std::vector<at::Tensor> results;
};

struct Recording {
  at::Tensor input, output;
  std::vector<Call> calls;  ///< Without the calls that operators make themselves.
};

/// Throws Error if a tensor changes in a way that the calls do not show.
Recording record(const std::function<at::Tensor(const at::Tensor&)>& forward,
                 const at::Tensor& input);

}  // namespace kindling::onnx
