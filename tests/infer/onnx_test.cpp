// ONNX export, against ONNX's checker and ONNX Runtime.
#include <kindling/infer/export.h>
#include <kindling/nn/stored_model.h>
#include <kindling/nn/weights.h>

#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/instancenorm.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/normalization.h>
#include <torch/nn/modules/padding.h>
#include <torch/nn/modules/pooling.h>
#include <torch/nn/modules/transformerlayer.h>

#include "../support/checks.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

namespace nn = torch::nn;
using at::Tensor;
using Function = std::function<Tensor(const Tensor&)>;

/// A model as a user would write it, of LibTorch's layers alone.
class Hybrid : public nn::Module {
 public:
  explicit Hybrid(const ModelSpec& spec)
      : stem_(register_module(
            "stem",
            nn::Sequential(
                nn::ReflectionPad2d(nn::ReflectionPad2dOptions({1, 2, 0, 3})),
                nn::Conv2d(nn::Conv2dOptions(3, 8, 3).stride(2)), nn::BatchNorm2d(8),
                nn::ReLU(nn::ReLUOptions(true)), nn::Dropout2d(),
                nn::Conv2d(nn::Conv2dOptions(8, 8, 3).padding(torch::kSame).groups(4).dilation(2)),
                nn::GroupNorm(2, 8), nn::SiLU(), nn::ZeroPad2d(1), nn::MaxPool2d(2),
                nn::InstanceNorm2d(8), nn::BatchNorm2d(nn::BatchNorm2dOptions(8).affine(false)),
                nn::AdaptiveMaxPool2d(3), nn::Flatten(nn::FlattenOptions().start_dim(2))))),
        token_(register_parameter("token", at::randn({1, 1, 8}))),
        encoder_(register_module(
            "encoder", nn::TransformerEncoderLayer(
                           nn::TransformerEncoderLayerOptions(8, 2).dim_feedforward(16)))),
        head_(register_module("head", nn::Linear(80, spec.outputs))) {}

  Tensor forward(Tensor x) {
    x = at::cat({token_.expand({x.size(0), -1, -1}), stem_->forward(x).transpose(1, 2)}, 1);
    x = encoder_(x.transpose(0, 1)).transpose(0, 1).contiguous();
    return head_(x.view({x.size(0), -1}));
  }

 private:
  nn::Sequential stem_;
  Tensor token_;
  nn::TransformerEncoderLayer encoder_;
  nn::Linear head_;
};

const bool registered = register_model<Hybrid>("test-hybrid");

Tensor ramp(at::IntArrayRef shape) {
  return at::linspace(-1, 1, c10::multiply_integers(shape)).view(shape);
}

class Onnx : public ::testing::Test {
 protected:
  std::string path(const std::string& name) const { return dir_.path() / name; }

  /// Stores the model, with norms that have seen data and no scale or bias left at 1 or 0.
  void store(const std::string& name, int64_t size) {
    const ModelInfo info{.architecture = name,
                         .outputs = 3,
                         .classes = {"ant", "bee", "\"é\""},
                         .preprocessing = {.size = size, .mean = {0, 0, 0}, .std = {1, 2, 3}}};
    at::manual_seed(0);
    const c10::NoGradGuard no_grad;
    const Model model = make_model(info);
    for (const Tensor& weight : model.module->parameters()) {
      if (weight.dim() == 1) weight.uniform_(0.2, 0.6);
    }
    for (const auto& layer : model.module->modules()) {
      if (auto* norm = layer->as<nn::BatchNorm2d>()) norm->options.momentum(1);
    }
    model.forward(at::randn({16, 3, size, size}));
    write_tensors(path(name + ".safetensors"), state_of(*model.module), to_metadata(info));
  }

  /// Exports the model, and leaves what check_onnx.py compares it with.
  void convert(const std::string& name, int64_t size) {
    store(name, size);
    const std::string file = path(name + ".safetensors");
    export_model(file, "onnx", path(name + ".onnx"));
    const c10::NoGradGuard no_grad;
    const Tensor images = at::randn({7, 3, size, size});
    const Tensor logits = load_model(file, "cpu", Precision::fp32).model.forward(images);
    write_tensors(path(name + ".expected"), {{"images", images}, {"logits", logits}}, {});
  }

  /// Exports a model that has no weights, for images of 8 by 8.
  void convert(const Function& forward) {
    static int count = 0;
    const std::string name = text("function-", ++count);
    add_model(name,
              [=](const ModelSpec&) { return Model{std::make_shared<nn::Module>(), forward}; });
    convert(name, 8);
  }

  bool python_agrees() const { return testing::run_python("infer/check_onnx.py", dir_.path()); }

  testing::TempDir dir_;
};

/// A forward pass of one expression in `x`.
#define OF_X(...) [](const Tensor& x) -> Tensor { return __VA_ARGS__; }

TEST_F(Onnx, ShippedModelsAndAUsersOwnMatchOnnxRuntime) {
  SKIP_WITHOUT_PYTHON();
  for (const char* name : {"convnet", "resnet18", "resnet34", "resnet50"}) convert(name, 64);
  convert("test-hybrid", 32);
  EXPECT_TRUE(python_agrees());
}

TEST_F(Onnx, EveryRuleMatchesOnnxRuntime) {
  SKIP_WITHOUT_PYTHON();
  const std::vector<Function> functions{
      OF_X(x.abs().add(1).log().sqrt().neg().exp() + x.sigmoid() * x.tanh()),
      OF_X(at::cat({at::gelu(x), at::gelu(x, "tanh"), at::elu(x, 0.5), at::leaky_relu(x, 0.2)}, 1)),
      OF_X(at::cat({at::hardswish(x), at::hardsigmoid(x), at::relu6(4 * x), at::silu(x)}, -1)),
      OF_X(at::hardtanh(x, -0.5, 2) + x.clamp(0.1) + x.clamp({}, 0.3)),
      OF_X(x.flatten().view_as(x).softmax(1) + x.log_softmax(-2)),
      OF_X(x.sub(ramp({8}), 3).add(2, 0.5).div(4).pow(2) + (1 - x) + 1 / (x.abs() + 1)),
      OF_X(x.maximum(ramp({8})).minimum(x * x).clone().detach().alias().to(at::kFloat)),
      OF_X(x.mean({1, 2}, true) + x.sum(-1, true) + x.amax(1, true) + std::get<0>(x.max(2, true))),
      OF_X(x.reshape({-1, 8}).mm(ramp({8, 2})).view({x.size(0), 6, 8}).unflatten(1, {2, 3})),
      OF_X(x.unsqueeze(1).permute({0, -1, 1, 2, 3}).squeeze(2).matmul(ramp({8, 5}))),
      OF_X(x.mean({2, 3}, true).expand_as(x) + ramp({8}).expand({x.size(0), 3, 8, 8})),
      OF_X(x.slice(2, 1, {}, 2).narrow(3, -3, 3).select(1, -1)),
      OF_X(x.chunk(3, 2)[2] * x.split(2, 2)[1] + x.split_with_sizes({6, 2}, 2)[1]),
      OF_X(at::constant_pad_nd(x, {1, 0, 2, 3}, 7)),
      OF_X(nn::ReplicationPad2d(nn::ReplicationPad2dOptions({1, 2, 3, 0}))(x)),
      OF_X(at::conv2d(x, ramp({2, 3, 2, 4}), {}, 1, "same")),
      OF_X(at::conv2d(x, ramp({2, 3, 3, 1}), ramp({2}), {2, 3}, at::IntArrayRef{1, 0})),
      OF_X(at::max_pool2d(x, 3, 2, 0, 1, true) + at::max_pool2d(x, 2, 2, 1, 2)),
      OF_X(at::max_pool2d(x, 2, 3, 1, 1, true)),
      OF_X(at::avg_pool2d(x, 3, 2, 1) + at::avg_pool2d(x, 3, 2, 1, false, false)),
      OF_X(at::avg_pool2d(x, 3, 2, 0, true) + at::avg_pool2d(x, 2)),
      OF_X(at::adaptive_avg_pool2d(x, {2, 4}) + at::adaptive_avg_pool2d(x, {1, 1})),
      OF_X(std::get<0>(at::adaptive_max_pool2d(x, {1, 1}))),
      OF_X(at::layer_norm(x, {8, 8}) + at::linear(x, ramp({8, 8}), ramp({8}))),
      OF_X(at::addmm(ramp({2}), x.mean({1, 2}), ramp({8, 2}), 2, 3)),
      OF_X(at::scaled_dot_product_attention(x, x.tanh(), x * 2))};
  for (const Function& function : functions) convert(function);
  EXPECT_TRUE(python_agrees());
}

TEST_F(Onnx, NamesWhatItCannotExpress) {
  EXPECT_FAILS(convert(OF_X(x.relu().cumsum(1))), "aten::cumsum: the exporter has no rule");
  EXPECT_FAILS(convert(OF_X(x * x.max().item<float>())), "aten::item");
  EXPECT_FAILS(convert(OF_X(x.to(at::kHalf).to(at::kFloat))), "the type Half");
  EXPECT_FAILS(convert(OF_X(x.div(2, "floor"))), "a rounding mode");
  EXPECT_FAILS(convert(OF_X(at::dropout(x, 0.5, true))), "train = true");
  EXPECT_FAILS(convert(OF_X(at::adaptive_avg_pool2d(x, {3, 3}))), "does not divide");
  EXPECT_FAILS(convert(OF_X(x * std::get<1>(x.max(1, true)))), "indices");
  EXPECT_FAILS(convert(OF_X(x.mean(0))), "a row for each image");
  EXPECT_FAILS(convert(OF_X(at::ones({x.size(0), 3}))), "no operator leads");
}

TEST_F(Onnx, RefusesWhatOneRecordingWouldGetWrong) {
  const std::vector<Function> unsteady{OF_X(x / x.size(0)),
                                       OF_X(x.size(0) > 3 ? x.relu() : x.tanh()),
                                       OF_X(x.size(0) > 3 ? x.relu() : x), OF_X(x + at::randn({8})),
                                       OF_X(x * x.contiguous().data_ptr<float>()[0])};
  for (const Function& function : unsteady) {
    EXPECT_FAILS(convert(function), "differs from one batch to the next");
  }
  const auto after = [&](void (*change)(const Tensor&)) {
    convert([=](const Tensor& x) {
      Tensor y = x + 1;
      change(y);
      return y;
    });
  };
  EXPECT_FAILS(after([](const Tensor& y) { y.select(1, 0).clamp_(-99, 99); }), "through a view");
  EXPECT_FAILS(after([](const Tensor& y) { *y.data_ptr<float>() = 0; }), "or a pointer");
  for (const auto& entry : std::filesystem::directory_iterator(dir_.path())) {
    EXPECT_NE(entry.path().extension(), ".onnx");
  }
}

TEST_F(Onnx, TheCommandWritesTheSameFileAndSparesTheModel) {
  convert("convnet", 16);
  const auto run = [&](const char* file) {
    const std::string line =
        text(KINDLING_PROGRAM, " export ", path("convnet.safetensors"), " --onnx ", path(file));
    return WEXITSTATUS(std::system(line.c_str()));  // NOLINT(bugprone-command-processor)
  };
  EXPECT_EQ(run("convnet.safetensors"), 2);
  ASSERT_EQ(run("new/again.onnx"), 0);
  EXPECT_TRUE(read_file(path("new/again.onnx")) == read_file(path("convnet.onnx")));
}

}  // namespace
}  // namespace kindling
