// ResNet-18, 34 and 50 (He et al., 2015), with the parameter names of torchvision and timm.
#include <kindling/nn/layers.h>

#include <array>
#include <vector>

namespace {

namespace nn = torch::nn;
using kindling::conv_norm;

/// A convolution and its norm.
struct Unit {
  nn::Conv2d conv{nullptr};
  nn::BatchNorm2d norm{nullptr};

  Unit(int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride = 1)
      : conv(kindling::make_conv(inputs, outputs, kernel, stride)), norm(outputs) {
    nn::init::kaiming_normal_(conv->weight, 0, torch::kFanOut, torch::kReLU);
  }

  void add_to(nn::Module& parent, const std::string& conv_name,
              const std::string& norm_name) const {
    parent.register_module(conv_name, conv);
    parent.register_module(norm_name, norm);
  }

  at::Tensor operator()(const at::Tensor& x, const kindling::Epilogue& epilogue = {}) {
    return conv_norm(x, conv, norm, epilogue);
  }
};

enum class Kind : uint8_t { basic, bottleneck };

class Block : public nn::Module {
 public:
  Block(Kind kind, int64_t inputs, int64_t width, int64_t stride) {
    if (kind == Kind::basic) {
      units_ = {{inputs, width, 3, stride}, {width, width, 3}};
    } else {
      units_ = {{inputs, width, 1}, {width, width, 3, stride}, {width, 4 * width, 1}};
    }
    for (size_t i = 0; i < units_.size(); ++i) {
      units_[i].add_to(*this, "conv" + std::to_string(i + 1), "bn" + std::to_string(i + 1));
    }
    if (stride != 1 || inputs != outputs()) {
      downsample_.emplace(inputs, outputs(), 1, stride)
          .add_to(*register_module("downsample", std::make_shared<nn::Module>()), "0", "1");
    }
  }

  int64_t outputs() const { return units_.back().conv->weight.size(0); }

  at::Tensor forward(at::Tensor x) {
    const at::Tensor skip = downsample_ ? (*downsample_)(x, {.relu = false}) : x;
    for (size_t i = 0; i + 1 < units_.size(); ++i) x = units_[i](x);
    return units_.back()(x, {.residual = skip});
  }

 private:
  std::vector<Unit> units_;
  std::optional<Unit> downsample_;
};

using Depths = std::array<int, 4>;

class ResNet : public nn::Module {
 public:
  static constexpr bool capturable = true;

  ResNet(const kindling::ModelSpec& spec, Kind kind, Depths depths)
      : stem_(spec.channels, 64, 7, 2) {
    stem_.add_to(*this, "conv1", "bn1");
    int64_t inputs = 64;
    for (int stage = 0; stage < 4; ++stage) {
      const auto layer =
          register_module("layer" + std::to_string(stage + 1), std::make_shared<nn::Module>());
      for (int i = 0; i < depths.at(stage); ++i) {
        const int64_t stride = stage > 0 && i == 0 ? 2 : 1;
        blocks_.push_back(layer->register_module(
            std::to_string(i), std::make_shared<Block>(kind, inputs, 64 << stage, stride)));
        inputs = blocks_.back()->outputs();
      }
    }
    fc_ = register_module("fc", nn::Linear(inputs, spec.outputs));
  }

  at::Tensor forward(at::Tensor x) {
    x = stem_(x, {.pool = kindling::Pool::max3x3});
    for (const auto& block : blocks_) x = block->forward(x);
    return kindling::pool_linear(x, fc_);
  }

 private:
  Unit stem_;
  std::vector<std::shared_ptr<Block>> blocks_;
  nn::Linear fc_{nullptr};
};

const bool resnet18 = kindling::register_model<ResNet>("resnet18", Kind::basic, Depths{2, 2, 2, 2});
const bool resnet34 = kindling::register_model<ResNet>("resnet34", Kind::basic, Depths{3, 4, 6, 3});
const bool resnet50 =
    kindling::register_model<ResNet>("resnet50", Kind::bottleneck, Depths{3, 4, 6, 3});

}  // namespace
