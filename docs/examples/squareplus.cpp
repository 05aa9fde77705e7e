// The host's side of squareplus: its launches, its autograd node, and a path for the CPU.
#include "squareplus.h"

#include <kindling/nn/kernel.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/custom_function.h>

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// Runs a kernel of squareplus.cu with a thread for each element of `x`, and returns its result.
template <typename... More>
at::Tensor elementwise(const std::string& kernel, const at::Tensor& x, const More&... more) {
  const c10::DeviceGuard guard(x.device());
  at::Tensor result = at::empty_like(x);
  kindling::launch("squareplus.cu", kernel + '<' + kindling::kernel_type(x.scalar_type()) + '>',
                   {.blocks = {kindling::ceil_div(x.numel(), 256), 1}, .threads = {256, 1}}, x,
                   more..., x.numel(), result);
  return result;
}

struct Squareplus : torch::autograd::Function<Squareplus> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x) {
    context->save_for_backward({x});
    return elementwise("forward", x);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    return {elementwise("backward", context->get_saved_variables()[0], grads[0].contiguous())};
  }
};

}  // namespace

at::Tensor squareplus(const at::Tensor& x) {
  if (x.is_cuda()) return Squareplus::apply(x.contiguous());
  return (x + (x * x + 4).sqrt()) / 2;  // Autograd differentiates this by itself.
}
