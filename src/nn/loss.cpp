// The shortest example of a custom CUDA operator: a kernel, its launch and its autograd node.
#include <kindling/nn/loss.h>

#include <kindling/config/error.h>
#include <kindling/nn/execution.h>
#include <kindling/nn/kernel.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/custom_function.h>

namespace kindling {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct CrossEntropy : torch::autograd::Function<CrossEntropy> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& logits,
                            const at::Tensor& labels, double smoothing) {
    const c10::DeviceGuard guard(logits.device());
    const int64_t rows = logits.size(0);
    const at::Tensor losses = at::empty({rows}, logits.options().dtype(at::kFloat));
    const at::Tensor grads = at::empty(logits.sizes(), losses.options());
    launch("loss.cu", text("cross_entropy<", kernel_type(logits.scalar_type()), '>'),
           {.blocks = {ceil_div(rows, 4), 1}, .threads = {32, 4}, .early = true},
           logits.contiguous(), labels.contiguous(), rows, logits.size(1), smoothing, losses,
           grads);
    context->save_for_backward({grads});
    return losses.mean();
  }

  static variable_list backward(AutogradContext* context, const variable_list& outputs) {
    return {context->get_saved_variables()[0] * outputs[0], {}, {}};
  }
};

}  // namespace

at::Tensor cross_entropy(const at::Tensor& logits, const at::Tensor& labels, double smoothing) {
  const bool covered =
      logits.is_cuda() && logits.dim() == 2 && logits.scalar_type() != at::kDouble &&
      logits.numel() <= std::numeric_limits<int>::max() && labels.device() == logits.device() &&
      labels.scalar_type() == at::kLong && labels.dim() == 1 && labels.size(0) == logits.size(0);
  if (execution().fused && covered) return CrossEntropy::apply(logits, labels, smoothing);
  return at::cross_entropy_loss(logits, labels, {}, at::Reduction::Mean, -100, smoothing);
}

}  // namespace kindling
