#include <kindling/nn/head.h>

#include <kindling/config/error.h>
#include <kindling/nn/execution.h>
#include <kindling/nn/kernel.h>

#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/custom_function.h>

namespace kindling {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Beyond these, LibTorch's matrix product and its reduction are the faster.
constexpr int64_t kMostProducts = 1 << 21;
constexpr int64_t kMostPixels = 100;
constexpr int64_t kMostChannels = 4096;

std::string kernel(const char* name, const at::Tensor& x, const at::Tensor& y) {
  return text(name, '<', kernel_type(x.scalar_type()), ',', x.size(2) * x.size(3), ',', x.size(1),
              ',', y.size(1), '>');
}

struct Head : torch::autograd::Function<Head> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const at::Tensor& bias) {
    const c10::DeviceGuard guard(x.device());
    const at::Tensor pooled = at::empty({x.size(0), x.size(1)}, weight.options());
    at::Tensor y = at::empty({x.size(0), weight.size(0)}, x.options());
    launch("head.cu", kernel("head", x, y),
           {.blocks = {x.size(0), ceil_div(y.size(1), 16)}, .threads = {32, 16}, .early = true}, x,
           weight, bias, pooled, y);
    context->save_for_backward({pooled, weight});
    context->saved_data["sizes"] = x.sizes();
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& outputs) {
    if (at::GradMode::is_enabled()) {
      throw Error("pool_linear has no second derivative on a GPU: set train.fused=false");
    }
    const variable_list saved = context->get_saved_variables();
    const at::Tensor dy = outputs[0].contiguous();
    const at::Tensor dx = at::empty(context->saved_data["sizes"].toIntVector(), dy.options(),
                                    at::MemoryFormat::ChannelsLast);
    const at::Tensor dweight = at::empty_like(saved[1]);
    const at::Tensor dbias = at::empty({dy.size(1)}, dweight.options());
    launch("head.cu", kernel("head_backward", dx, dy),
           {.blocks = {dy.size(1) * ceil_div(dx.size(1) + 1, 32) + dx.size(0), 1},
            .threads = {32, 16},
            .early = true},
           dy, saved[0], saved[1], dx.size(0), dx, dweight, dbias);
    return {dx, dweight, dbias};
  }
};

bool covered(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  return x.is_cuda() && x.device() == weight.device() && x.dim() == 4 &&
         x.size(1) == weight.size(1) && x.is_contiguous(at::MemoryFormat::ChannelsLast) &&
         x.scalar_type() == execution().type && weight.scalar_type() == at::kFloat &&
         weight.is_contiguous() && bias.defined() && x.size(0) * weight.numel() <= kMostProducts &&
         x.size(2) * x.size(3) <= kMostPixels && x.size(1) <= kMostChannels;
}

}  // namespace

at::Tensor pool_linear(const at::Tensor& x, torch::nn::Linear& linear) {
  if (execution().fused && covered(x, linear->weight, linear->bias)) {
    return Head::apply(x, linear->weight, linear->bias);
  }
  return linear(x.mean({2, 3}));
}

}  // namespace kindling
