#include <kindling/nn/conv_norm.h>

#include <kindling/nn/cuda/fused.h>
#include <kindling/nn/execution.h>

#include <c10/core/DeviceGuard.h>

namespace kindling {
namespace {

using torch::nn::BatchNorm2dImpl;
using torch::nn::Conv2dImpl;

at::Tensor plain_epilogue(at::Tensor y, const Epilogue& epilogue) {
  if (epilogue.residual.defined()) y.add_(epilogue.residual);
  // Pooling first gives the same result, and leaves ReLU a quarter of the work.
  if (epilogue.pool == Pool::max2x2) y = at::max_pool2d(y, 2, 2);
  if (epilogue.pool == Pool::max3x3) y = at::max_pool2d(y, 3, 2, 1);
  return epilogue.relu ? y.relu_() : y;
}

/// The convolution's geometry, if the pair is of the usual kind that the fast paths are made for.
std::optional<cuda::Geometry> usual(const Conv2dImpl& conv, const BatchNorm2dImpl& norm) {
  const auto& options = conv.options;
  const auto* padding = std::get_if<torch::ExpandingArray<2>>(&options.padding());
  const auto square = [](const torch::ExpandingArray<2>& pair) { return (*pair)[0] == (*pair)[1]; };
  const bool is_usual =
      padding != nullptr && square(*padding) && square(options.stride()) &&
      square(options.kernel_size()) && *options.dilation() == std::array<int64_t, 2>{1, 1} &&
      options.groups() == 1 && !conv.bias.defined() &&
      std::holds_alternative<torch::enumtype::kZeros>(options.padding_mode()) &&
      norm.weight.defined() && norm.running_mean.defined() && norm.options.momentum() &&
      norm.weight.size(0) == conv.weight.size(0) && conv.weight.scalar_type() == at::kFloat &&
      norm.weight.scalar_type() == at::kFloat;
  if (!is_usual) return std::nullopt;
  return cuda::Geometry{.stride = (*options.stride())[0], .padding = (**padding)[0]};
}

/// Whether the kernels cover these shapes. LibTorch has the error message for wrong ones.
bool covered(const at::Tensor& x, const at::Tensor& weight, cuda::Geometry geometry,
             const Epilogue& epilogue) {
  if (x.device() != weight.device() || x.dim() != 4 || x.size(1) != weight.size(1) ||
      !x.is_floating_point() || x.scalar_type() == at::kDouble) {
    return false;
  }
  const std::array sizes{x.size(0), weight.size(0), geometry.output(x.size(2), weight.size(2)),
                         geometry.output(x.size(3), weight.size(3))};
  const bool first_layer = x.size(1) <= 4 && !x.requires_grad();
  const bool residual_fits = !epilogue.residual.defined() ||
                             (epilogue.pool == Pool::none && epilogue.residual.sizes() == sizes &&
                              epilogue.residual.device() == x.device());
  constexpr int64_t kMostElements = std::numeric_limits<int>::max();
  return (x.size(1) % 8 == 0 || first_layer) && sizes[1] % 8 == 0 && residual_fits &&
         sizes[0] > 0 && std::min(sizes[2], sizes[3]) > 1 &&
         std::max(x.numel(), c10::multiply_integers(sizes)) <= kMostElements;
}

/// From this thread's cache if it has one, and else into `own`.
Folded& fold(const Conv2dImpl& conv, const BatchNorm2dImpl& norm, Folded& own) {
  Folded& folded = execution().folded != nullptr ? (*execution().folded)[{&conv, &norm}] : own;
  if (!folded.weight.defined()) {
    const at::Tensor scale = norm.weight * (norm.running_var + norm.options.eps()).rsqrt();
    folded = {.weight = conv.weight * scale.view({-1, 1, 1, 1}),
              .bias = norm.bias - norm.running_mean * scale};
  }
  return folded;
}

}  // namespace

at::Tensor conv_norm(const at::Tensor& x, torch::nn::Conv2d& conv, torch::nn::BatchNorm2d& norm,
                     const Epilogue& epilogue) {
  const auto geometry = execution().fused ? usual(*conv, *norm) : std::nullopt;
  const auto wants_grad = [](const at::Tensor& t) { return t.defined() && t.requires_grad(); };
  const bool inference =
      !norm->is_training() &&
      !(at::GradMode::is_enabled() &&
        std::ranges::any_of(
            std::array{x, conv->weight, norm->weight, norm->bias, epilogue.residual}, wants_grad));

  Folded own;
  if (geometry && x.is_cuda() && covered(x, conv->weight, *geometry, epilogue)) {
    const c10::DeviceGuard guard(x.device());
    if (norm->is_training()) {
      const NormState state{.gamma = norm->weight,
                            .beta = norm->bias,
                            .running_mean = norm->running_mean,
                            .running_var = norm->running_var,
                            .batches = norm->num_batches_tracked,
                            .momentum = norm->options.momentum().value_or(0),
                            .eps = norm->options.eps()};
      return cuda::conv_norm_training(x, conv->weight, *geometry, state, epilogue);
    }
    if (inference)
      return cuda::conv_norm_inference(x, fold(*conv, *norm, own), *geometry, epilogue);
  }
  if (geometry && x.is_cpu() && inference) {
    const Folded& folded = fold(*conv, *norm, own);
    return plain_epilogue(
        at::conv2d(x, folded.weight, folded.bias, geometry->stride, geometry->padding), epilogue);
  }
  return plain_epilogue(norm(conv(x)), epilogue);
}

torch::nn::Conv2d make_conv(int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride) {
  return torch::nn::Conv2d(torch::nn::Conv2dOptions(inputs, outputs, kernel)
                               .stride(stride)
                               .padding(kernel / 2)
                               .bias(false));
}

}  // namespace kindling
