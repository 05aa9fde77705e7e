// A model: a perceptron with one hidden layer.
#include <kindling/nn/layers.h>

#include "squareplus.h"

namespace {

namespace nn = torch::nn;

class Mlp : public nn::Module {
 public:
  static constexpr bool capturable = true;  // Optional: `forward` keeps no state on the host.

  explicit Mlp(const kindling::ModelSpec& spec) {
    const int64_t inputs = spec.channels * spec.size * spec.size;
    const int64_t width = spec.options.integer("width", 64, 1);  // The config's model.width.
    hidden_ = register_module("hidden", nn::Linear(inputs, width));
    head_ = register_module("head", nn::Linear(width, spec.outputs));
  }

  at::Tensor forward(const at::Tensor& x) { return head_(squareplus(hidden_(x.flatten(1)))); }

 private:
  nn::Linear hidden_{nullptr};
  nn::Linear head_{nullptr};
};

const bool registered = kindling::register_model<Mlp>("mlp");

}  // namespace
