#include <kindling/train/optimizer.h>

#include <kindling/config/error.h>

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>

namespace kindling {
namespace {

/// Appends `tensor` in the order of its memory, in pieces of at most `piece` elements.
void append(std::vector<at::Tensor>& list, const at::Tensor& tensor, int64_t piece) {
  for (int64_t first = 0; first < tensor.numel(); first += piece) {
    list.push_back(tensor.as_strided({std::min(piece, tensor.numel() - first)}, {1},
                                     tensor.storage_offset() + first));
  }
}

}  // namespace

Optimizer::Optimizer(const Tensors& parameters, const TrainConfig& config, bool scale_loss)
    : config_(config), scale_loss_(scale_loss) {
  const int of_sgd = config.momentum > 0 ? 1 : 0;
  const int moments = config.optimizer == OptimizerKind::adamw ? 2 : of_sgd;
  int64_t elements = 0;
  for (const auto& [name, parameter] : parameters) {
    if (!parameter.requires_grad()) continue;
    slots_.push_back({.name = name, .parameter = parameter, .moments = {}});
    for (int i = 0; i < moments; ++i) slots_.back().moments.push_back(at::zeros_like(parameter));
    elements += parameter.numel();
  }
  if (slots_.empty()) throw Error("the model has no parameter to train");
  // The kernels give a GPU block 65,536 elements, so a small model would keep only a few busy.
  piece_ = std::max<int64_t>(elements / 24 / 1024 * 1024, 4096);
  if (piece_ >= 65'536) piece_ = elements;

  const auto options = at::device(slots_[0].parameter.device()).dtype(at::kFloat);
  rate_ = at::zeros({}, options);
  steps_ = at::zeros({}, options);
  scale_ = at::full({}, scale_loss ? 65'536 : 1, options);
  steps_since_overflow_ = at::zeros({}, options.dtype(at::kInt));
}

void Optimizer::step() {
  const c10::NoGradGuard no_grad;
  std::vector<at::Tensor> parameters;
  std::vector<at::Tensor> grads;
  std::array<std::vector<at::Tensor>, 2> moments;
  for (const Slot& slot : slots_) {
    const at::Tensor grad = std::exchange(slot.parameter.mutable_grad(), {});
    if (!grad.defined()) continue;
    if (grad.is_sparse()) throw Error("the gradient of ", slot.name, " is sparse: make it dense");
    append(parameters, slot.parameter, piece_);
    append(grads, grad, piece_);  // Autograd lays a gradient out like its parameter.
    for (size_t i = 0; i < slot.moments.size(); ++i) append(moments.at(i), slot.moments[i], piece_);
  }
  if (grads.empty()) throw Error("the loss depends on none of the model's parameters");

  std::optional<at::Tensor> overflow;  // If it is 1, the kernels skip the step.
  if (scale_loss_) {
    overflow = at::zeros_like(scale_);
    at::_amp_foreach_non_finite_check_and_unscale_(grads, *overflow, scale_.reciprocal());
    at::_amp_update_scale_(scale_, steps_since_overflow_, *overflow, 2, 0.5, 2000);
  }
  if (config_.clip > 0) clip(grads);
  if (config_.optimizer == OptimizerKind::sgd) {
    at::_fused_sgd_(parameters, grads, moments[0], config_.weight_decay, config_.momentum, rate_, 0,
                    config_.momentum > 0, false, false, {}, overflow);
  } else {
    overflow ? steps_.add_(1 - *overflow) : steps_.add_(1);
    at::_fused_adamw_(parameters, grads, moments[0], moments[1], {},
                      std::vector(grads.size(), steps_), rate_, config_.momentum, 0.999,
                      config_.weight_decay, 1e-8, false, false, {}, overflow);
  }
}

void Optimizer::clip(const std::vector<at::Tensor>& grads) const {
  const at::Tensor norm = at::stack(at::_foreach_norm(grads)).norm();
  at::_foreach_mul_(grads, (config_.clip / (norm + 1e-6)).clamp_max(1));
}

Tensors Optimizer::state() const {
  Tensors state{{"steps", steps_}};
  if (scale_loss_)
    state.insert({{"loss_scale", scale_}, {"steps_since_overflow", steps_since_overflow_}});
  for (const Slot& slot : slots_) {
    for (size_t i = 0; i < slot.moments.size(); ++i) {
      state[text("moment", i + 1, '/', slot.name)] = slot.moments[i];
    }
  }
  return state;
}

}  // namespace kindling
