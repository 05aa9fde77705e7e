// Nesterov SGD and AdamW on LibTorch's fused kernels, with clipping and fp16's loss scaling.
#pragma once

#include <kindling/config/config.h>
#include <kindling/nn/weights.h>

#include <vector>

namespace kindling {

/// All that changes between steps is in tensors on the device, so a graph can replay `step`.
class Optimizer {
 public:
  Optimizer(const Tensors& parameters, const TrainConfig& config, bool scale_loss);

  void set_rate(double rate) const { rate_.fill_(rate); }

  /// What to multiply the loss's gradient by. It is 1, except in fp16.
  const at::Tensor& loss_scale() const { return scale_; }

  /// Takes the parameters' gradients, and leaves them undefined.
  void step();

  /// The live tensors that a checkpoint must hold.
  Tensors state() const;

 private:
  struct Slot {
    std::string name;
    at::Tensor parameter;
    std::vector<at::Tensor> moments;
  };

  void clip(const std::vector<at::Tensor>& grads) const;

  TrainConfig config_;
  bool scale_loss_;
  std::vector<Slot> slots_;
  int64_t piece_ = 0;
  at::Tensor rate_, steps_, scale_, steps_since_overflow_;
};

}  // namespace kindling
