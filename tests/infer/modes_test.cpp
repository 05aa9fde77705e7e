// Whatever scores a model does so in evaluation mode and without gradients, on any thread.
#include <kindling/infer/predictor.h>
#include <kindling/nn/layers.h>
#include <kindling/train/evaluate.h>

#include <future>

#include "../support/runs.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

/// Throws if it keeps a graph for gradients outside training, or is in training without one.
struct Watchful : torch::nn::Module {
  static constexpr bool capturable = true;

  explicit Watchful(const ModelSpec& spec)
      : fc(register_module("fc", torch::nn::Linear(spec.channels, spec.outputs))) {}
  at::Tensor forward(const at::Tensor& x) {
    at::Tensor outputs = fc(at::dropout(x.mean({2, 3}), 0.5, is_training()));
    TORCH_CHECK(outputs.requires_grad() == is_training(), "the model runs in the wrong mode");
    return outputs;
  }

  torch::nn::Linear fc;
};

const bool registered = register_model<Watchful>("watchful");

TEST(Modes, OnlyTrainingHasGradientsAndDropout) {
  const testing::TempDir dir;
  Config config = testing::quick_config();
  config.model = {.name = "watchful", .weights = {}, .options = {}};
  const RunRecord run = train(config, {.out = dir.path()});
  EXPECT_NEAR(evaluate(run.folder, run.folder / "config.yaml", "cpu").metrics.at("loss"),
              run.history.at(run.best_epoch - 1).values.at("val_loss"), 1e-5);

  const Predictor predictor(run.folder, {.device = "cpu"});
  const auto first_output = [&] {
    return predictor.outputs(cv::Mat(32, 32, CV_8UC3, cv::Scalar(9, 90, 200))).at<float>(0);
  };
  EXPECT_EQ(std::async(std::launch::async, first_output).get(), first_output());
}

}  // namespace
}  // namespace kindling
