// A custom CUDA operator with its own autograd node: convolution, batch norm and epilogue.
#include <kindling/nn/cuda/fused.h>

#include <kindling/config/error.h>
#include <kindling/nn/cuda/lowering.h>
#include <kindling/nn/cuda/norm.h>
#include <kindling/nn/cuda/small.h>

#include <ATen/ops/ones_like.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/autograd/custom_function.h>

namespace kindling::cuda {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// What a block's backward pass needs besides saved tensors.
struct Block : torch::CustomClassHolder {
  Block(const Lowering& how, const Epilogue& epilogue)
      : lowering(how), pool(epilogue.pool), with_residual(epilogue.residual.defined()) {}

  static Block& of(AutogradContext& context) {
    return static_cast<Block&>(*context.saved_data["block"].toCapsule());
  }

  Lowering lowering;
  Pool pool;
  bool with_residual;
  torch::autograd::Edge input, residual;  // Where their gradients go.
  at::Tensor handed;                      // A part of this block's own gradient: see `hand_over`.
};

struct ConvNorm;

/// A residual network uses each block's output twice, and autograd would add the two gradients in
/// a pass of its own. A block can add one as it reads the other. So in the trainer, unless a hook
/// is waiting for it, the first goes straight to that block. Returns what is left for autograd.
at::Tensor hand_over(const at::Tensor& gradient, const torch::autograd::Edge& edge);

struct ConvNorm : torch::autograd::Function<ConvNorm> {
  // Autograd tracks the arguments that are tensors, so those with gradients are spelt out.
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const at::Tensor& /*gamma*/,
                            const at::Tensor& /*beta*/, const std::optional<at::Tensor>& residual,
                            Geometry geometry, const NormState& norm, Epilogue epilogue) {
    const auto type = compute_type(input);
    const Lowering lowering(input.sizes(), weight, geometry, type, input.requires_grad());
    const at::Tensor w = lowering.weight(weight);
    const at::Tensor x = lowering.input(input);
    epilogue.residual = nhwc(epilogue.residual, type);

    const auto [convolved, partials] = lowering.forward(x, w);
    const at::Tensor stats = measure_norm(convolved, partials, norm);
    const Applied out = apply_norm(convolved, stats, epilogue, true);

    context->save_for_backward({x, w, weight, convolved, stats, out.open, out.winners, out.places});
    const auto block = c10::make_intrusive<Block>(lowering, epilogue);
    block->input = {input.grad_fn(), 0};
    if (residual) block->residual = {residual->grad_fn(), 0};
    context->saved_data["block"] = c10::IValue::make_capsule(block);
    context->set_materialize_grads(false);
    return out.y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& outputs) {
    if (at::GradMode::is_enabled()) {
      throw Error("conv_norm has no second derivative on a GPU: set train.fused=false");
    }
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& w = saved[1];
    const at::Tensor& weight = saved[2];
    const at::Tensor& convolved = saved[3];
    const Applied applied{.y = {}, .open = saved[5], .winners = saved[6], .places = saved[7]};
    Block& block = Block::of(*context);
    at::Tensor dy = nhwc(outputs[0], x.scalar_type());
    at::Tensor more = std::exchange(block.handed, {});
    if (!dy.defined()) std::swap(dy, more);
    if (!dy.defined()) return variable_list(8);

    const NormGrads grads = norm_backward(std::move(dy), std::move(more), convolved, saved[4],
                                          applied, block.pool, block.with_residual);
    at::Tensor dx;
    at::Tensor dweight;
    if (context->needs_input_grad(0)) dx = block.lowering.input_grad(grads.x, x, w);
    if (context->needs_input_grad(1)) {
      const auto weight_grad = [&] { return block.lowering.weight_grad(grads.x, x, w, weight); };
      if (execution().side != nullptr && weight.is_leaf() &&
          torch::autograd::impl::hooks(weight).empty() && dx.defined()) {
        execution().side->add(weight, {grads.x, x, w}, weight_grad);
      } else {
        dweight = weight_grad();
      }
    }
    return {hand_over(dx, block.input),
            dweight,
            grads.gamma,
            grads.beta,
            hand_over(grads.residual, block.residual),
            {},
            {},
            {}};
  }
};

at::Tensor hand_over(const at::Tensor& gradient, const torch::autograd::Edge& edge) {
  auto* node = dynamic_cast<torch::autograd::CppNode<ConvNorm>*>(edge.function.get());
  if (execution().side == nullptr || node == nullptr || !node->tensor_pre_hooks().empty() ||
      !node->retains_grad_hooks().empty() || Block::of(node->ctx_).handed.defined()) {
    return gradient;
  }
  Block::of(node->ctx_).handed =
      nhwc(gradient, node->input_metadata(0).options().dtype().toScalarType());
  return {};
}

}  // namespace

at::Tensor conv_norm_training(const at::Tensor& x, const at::Tensor& weight, Geometry geometry,
                              const NormState& norm, const Epilogue& epilogue) {
  const auto residual =
      epilogue.residual.defined() ? std::optional(epilogue.residual) : std::nullopt;
  return ConvNorm::apply(x, weight, norm.gamma, norm.beta, residual, geometry, norm, epilogue);
}

at::Tensor conv_norm_inference(const at::Tensor& x, Folded& folded, Geometry geometry,
                               Epilogue epilogue) {
  const auto type = compute_type(x);
  const Lowering lowering(x.sizes(), folded.weight, geometry, type, false);
  const auto packed = [&](const char* form, const std::function<at::Tensor()>& make) {
    at::Tensor& tensor = folded.packed[text(form, type)];
    if (!tensor.defined()) tensor = make();
    return tensor;
  };
  const at::Tensor weight = packed(lowering.narrow() ? "arranged" : "weight",
                                   [&] { return lowering.weight(folded.weight); });
  const at::Tensor input = lowering.input(x);
  epilogue.residual = nhwc(epilogue.residual, type);

  // Convolutions can do the epilogue themselves, except for pooling.
  if (lowering.narrow() && epilogue.pool == Pool::none) {
    return lowering.narrow()->forward(input, weight, false, folded.bias, epilogue).first;
  }
  if (epilogue.pool == Pool::none) {
    if (is_small(input, weight, lowering.geometry())) {
      return small_conv(input, weight, lowering.geometry(), folded.bias, epilogue);
    }
    const at::Tensor bias = packed("bias", [&] { return folded.bias.to(type); });
    at::Tensor y =
        conv_bias(input, weight, lowering.geometry(), bias, epilogue.residual, epilogue.relu);
    if (y.defined()) return y;
  }
  const at::Tensor stats =
      packed("stats", [&] { return at::stack({at::ones_like(folded.bias), folded.bias}); });
  return apply_norm(lowering.forward(input, weight, false).first, stats, epilogue, false).y;
}

}  // namespace kindling::cuda
