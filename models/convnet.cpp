// A small convolutional classifier: three stages that each double the width and halve the image.
#include <kindling/nn/layers.h>

#include <vector>

namespace {

namespace nn = torch::nn;
using kindling::Pool;

class ConvNet : public nn::Module {
 public:
  static constexpr bool capturable = true;

  explicit ConvNet(const kindling::ModelSpec& spec) {
    const int64_t width = spec.options.integer("width", 32, 1, 1024);
    int64_t inputs = spec.channels;
    for (const int64_t factor : {1, 1, 2, 2, 4, 4}) {
      const int64_t outputs = width * factor;
      const auto number = std::to_string(convs_.size() + 1);
      convs_.emplace_back(
          register_module("conv" + number, kindling::make_conv(inputs, outputs, 3)));
      norms_.emplace_back(register_module("bn" + number, nn::BatchNorm2d(outputs)));
      inputs = outputs;
    }
    fc_ = register_module("fc", nn::Linear(inputs, spec.outputs));
  }

  at::Tensor forward(at::Tensor x) {
    for (size_t i = 0; i < convs_.size(); i += 2) {
      x = kindling::conv_norm(x, convs_[i], norms_[i]);
      x = kindling::conv_norm(x, convs_[i + 1], norms_[i + 1], {.pool = Pool::max2x2});
    }
    return kindling::pool_linear(x, fc_);
  }

 private:
  std::vector<nn::Conv2d> convs_;
  std::vector<nn::BatchNorm2d> norms_;
  nn::Linear fc_{nullptr};
};

const bool registered = kindling::register_model<ConvNet>("convnet");

}  // namespace
