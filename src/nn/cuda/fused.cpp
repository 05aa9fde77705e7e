// A custom CUDA operator with its own autograd node: convolution, batch norm and epilogue.
#include <kindling/nn/cuda/fused.h>

#include <kindling/config/error.h>
#include <kindling/nn/cuda/norm.h>
#include <kindling/nn/experiment.h>
#include <kindling/nn/kernel.h>

#include <ATen/ops/ones_like.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/autograd/custom_function.h>

namespace kindling::cuda {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// Dense, channels-last, and aligned for 16-byte loads.
at::Tensor nhwc(const at::Tensor& x, at::ScalarType type) {
  if (!x.defined()) return x;
  const bool ready = x.scalar_type() == type && x.is_contiguous(at::MemoryFormat::ChannelsLast) &&
                     reinterpret_cast<uintptr_t>(x.data_ptr()) % 16 == 0;
  return ready ? x : x.to(type, false, true, at::MemoryFormat::ChannelsLast);
}

/// Turns a convolution into the one that cuDNN runs. For most that is only a change of type.
/// One of a few channels becomes a smaller convolution over patches: see kernels/patches.cu.
class Lowering {
 public:
  Lowering(int64_t channels, int64_t kernel, Geometry geometry, at::ScalarType type)
      : channels_(channels),
        kernel_(kernel),
        window_(kernel * kernel * channels <= 32 ? kernel : geometry.stride),
        taps_(ceil_div(kernel, window_)),
        geometry_(geometry),
        type_(type) {}

  Geometry geometry() const { return patched() ? Geometry{} : geometry_; }

  at::Tensor input(const at::Tensor& x) const {
    if (!patched()) return nhwc(x, type_);
    const auto side = [&](int64_t dim) {
      return geometry_.output(x.size(dim), kernel_) + taps_ - 1;
    };
    return patches(x, geometry_, side(2), side(3));
  }

  at::Tensor weight(const at::Tensor& weight) const {
    return patched() ? patches(weight, {.stride = window_}, taps_, taps_) : nhwc(weight, type_);
  }

  /// From the gradient of `weight()`'s result to that of `original`.
  at::Tensor weight_grad(at::Tensor grad, const at::Tensor& original) const {
    if (patched()) {
      grad = grad.narrow(1, 0, window_ * window_ * channels_)
                 .unflatten(1, {window_, window_, channels_})
                 .permute({0, 3, 4, 1, 5, 2})
                 .reshape({grad.size(0), channels_, taps_ * window_, taps_ * window_})
                 .narrow(2, 0, kernel_)
                 .narrow(3, 0, kernel_);
    }
    return at::empty_like(original).copy_(grad);
  }

 private:
  bool patched() const { return channels_ % 8 != 0; }

  at::Tensor patches(const at::Tensor& x, Geometry from, int64_t height, int64_t width) const {
    const int64_t packs = ceil_div(window_ * window_ * channels_, 8);
    at::Tensor out = at::empty({x.size(0), packs * 8, height, width}, x.options().dtype(type_),
                               at::MemoryFormat::ChannelsLast);
    const int64_t count = out.numel() / 8;
    launch("patches.cu",
           text("gather_patches<", kernel_type(x.scalar_type()), ',', kernel_type(type_), ',',
                channels_, ',', window_, '>'),
           {.blocks = {ceil_div(count, 256), 1}, .threads = {256, 1}, .early = true},
           x.contiguous(at::MemoryFormat::ChannelsLast), x.size(2), x.size(3), from.stride,
           from.padding, height, width, count, out);
    return out;
  }

  int64_t channels_, kernel_;
  int64_t window_;  // The side of a patch.
  int64_t taps_;    // The side of the kernel, in patches.
  Geometry geometry_;
  at::ScalarType type_;
};

struct ConvNorm : torch::autograd::Function<ConvNorm> {
  // Autograd tracks the arguments that are tensors, so those with gradients are spelt out.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const at::Tensor& /*gamma*/,
                            const at::Tensor& /*beta*/, const std::optional<at::Tensor>& residual,
                            Geometry geometry, const NormState& norm, Epilogue epilogue) {
    const auto type = compute_type(input);
    const Lowering lowering(weight.size(1), weight.size(2), geometry, type);
    const at::Tensor w = lowering.weight(weight);
    const at::Tensor x = lowering.input(input);
    epilogue.residual = nhwc(epilogue.residual, type);

    const at::Tensor convolved = conv(x, w, lowering.geometry());
    const at::Tensor stats = measure_norm(convolved, norm);
    const Applied out = apply_norm(convolved, stats, epilogue, true);

    context->save_for_backward({x, w, weight, convolved, stats, out.open, out.winners, out.places});
    context->saved_data["settings"] =
        std::vector<int64_t>{geometry.stride, geometry.padding, static_cast<int64_t>(epilogue.pool),
                             residual.has_value() ? 1 : 0};
    return out.y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& outputs) {
    if (at::GradMode::is_enabled()) {
      throw Error("conv_norm has no second derivative on a GPU: set train.fused=false");
    }
    const variable_list saved = context->get_saved_variables();
    const at::Tensor &x = saved[0], &w = saved[1], &weight = saved[2], &convolved = saved[3];
    const Applied applied{.y = {}, .open = saved[5], .winners = saved[6], .places = saved[7]};
    const auto settings = context->saved_data["settings"].toIntVector();
    const Lowering lowering(weight.size(1), weight.size(2),
                            {.stride = settings[0], .padding = settings[1]}, x.scalar_type());

    const NormGrads grads =
        norm_backward(nhwc(outputs[0], x.scalar_type()), convolved, saved[4], applied,
                      static_cast<Pool>(settings[2]), settings[3] != 0);
    at::Tensor dx;
    at::Tensor dweight;
    const auto input_grad = [&] {
      if (context->needs_input_grad(0)) dx = conv_input_grad(grads.x, x, w, lowering.geometry());
    };
    if (experiment("X_ORDER", 0) == 0) input_grad();
    if (context->needs_input_grad(1)) {
      const auto weight_grad = [&] {
        return lowering.weight_grad(conv_weight_grad(grads.x, x, w, lowering.geometry()), weight);
      };
      if (execution().side != nullptr && weight.is_leaf() &&
          dx.defined() + experiment("X_ORDER", 0) && experiment("X_SIDE", 1)) {
        execution().side->add(weight, {grads.x, x, w}, weight_grad);
      } else {
        dweight = weight_grad();
      }
    }
    if (experiment("X_ORDER", 0) == 1) input_grad();
    return {dx, dweight, grads.gamma, grads.beta, grads.residual, {}, {}, {}};
  }
};

}  // namespace

at::Tensor conv_norm_training(const at::Tensor& x, const at::Tensor& weight, Geometry geometry,
                              const NormState& norm, const Epilogue& epilogue) {
  const auto residual =
      epilogue.residual.defined() ? std::optional(epilogue.residual) : std::nullopt;
  return ConvNorm::apply(x, weight, norm.gamma, norm.beta, residual, geometry, norm, epilogue);
}

Folded pack_folded(const Folded& folded, Geometry geometry, at::ScalarType type) {
  const Lowering lowering(folded.weight.size(1), folded.weight.size(2), geometry, type);
  return {.weight = lowering.weight(folded.weight),
          .bias = folded.bias.to(type),
          .stats = at::stack({at::ones_like(folded.bias), folded.bias})};
}

at::Tensor conv_norm_inference(const at::Tensor& x, const Folded& packed, int64_t kernel,
                               Geometry geometry, const Epilogue& epilogue) {
  const auto type = packed.weight.scalar_type();
  const Lowering lowering(x.size(1), kernel, geometry, type);
  const at::Tensor input = lowering.input(x);
  const at::Tensor residual = nhwc(epilogue.residual, type);
  if (epilogue.pool == Pool::none && experiment("X_EPI", 1)) {
    at::Tensor y =
        conv_bias(input, packed.weight, lowering.geometry(), packed.bias, residual, epilogue.relu);
    if (y.defined()) return y;
  }
  return apply_norm(conv(input, packed.weight, lowering.geometry()), packed.stats,
                    {.residual = residual, .relu = epilogue.relu, .pool = epilogue.pool}, false)
      .y;
}

}  // namespace kindling::cuda
