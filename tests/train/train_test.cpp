// The trainer, through train().
#include <kindling/nn/layers.h>
#include <kindling/nn/weights.h>
#include <kindling/train/evaluate.h>

#include "../support/checks.h"
#include "../support/runs.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

namespace nn = torch::nn;
using testing::error_of;

/// Ordinary layers with dropout, and the view() that many models flatten with.
struct Plain : nn::Module {
  explicit Plain(const ModelSpec& spec)
      : conv(register_module("conv", nn::Conv2d(nn::Conv2dOptions(spec.channels, 8, 4).stride(4)))),
        dropout(register_module("dropout", nn::Dropout(spec.options.number("dropout", 0.2)))),
        fc(register_module("fc", nn::Linear(8 * 8 * 8, spec.outputs))) {}
  virtual at::Tensor forward(const at::Tensor& x) {
    return fc(dropout(conv(x).relu().view({x.size(0), -1})));
  }

  nn::Conv2d conv;
  nn::Dropout dropout;
  nn::Linear fc;
};

struct Dropping : Plain {
  static constexpr bool capturable = true;
  using Plain::Plain;
  at::Tensor forward(const at::Tensor& x) override {
    return fc(dropout(conv(x).relu().flatten(1)));
  }
};

/// Keeps a count on the host, and stores it with its weights.
struct Counting : Plain {
  explicit Counting(const ModelSpec& spec)
      : Plain(spec), stored(register_buffer("steps", at::zeros({}))) {}
  at::Tensor forward(const at::Tensor& x) override {
    if (is_training()) stored.fill_(++steps);
    return Plain::forward(x);
  }

  int steps = 0;
  at::Tensor stored;
};

const bool registered = register_model<Plain>("plain") && register_model<Dropping>("dropping") &&
                        register_model<Counting>("counting");

Tensors stored(const RunRecord& run, const char* file = "last.safetensors") {
  return model_tensors(read_safetensors(run.folder / file));
}

void expect_alike(const RunRecord& run, const RunRecord& reference, double tolerance) {
  const Tensors weights = stored(run);
  for (const auto& [name, wanted] : stored(reference))
    EXPECT_LE(error_of(weights.at(name), wanted), tolerance) << name;
  ASSERT_EQ(run.history.size(), reference.history.size());
  for (size_t i = 0; i < run.history.size(); ++i) {
    for (const char* name : {"lr", "train_loss", "val_loss"}) {
      EXPECT_NEAR(run.history[i].values.at(name), reference.history[i].values.at(name), tolerance)
          << name;
    }
  }
}

class Training : public testing::OnTarget {
 protected:
  RunRecord run(TrainOptions options = {}) {
    if (options.out.empty()) options.out = dir_.path() / std::to_string(++runs_);
    options.say = [this](const std::string& message) { said_ += message + '\n'; };
    return train(config_, options);
  }
  void use_model(const char* name, const char* options = "{}") {
    config_.model = {.name = name, .weights = {}, .options = Options::from_yaml(options)};
    config_.train.lr = 0.005;
  }

  testing::TempDir dir_;
  Config config_ = testing::quick_config(GetParam());
  std::string said_;
  int runs_ = 0;
};
FOR_EACH_DEVICE(Training);

class TrainingIn : public Training {};
FOR_EACH_PRECISION(TrainingIn);

TEST_P(TrainingIn, LearnsWithEachOptimizer) {
  config_.data.options = Options::from_yaml("{count: 800}");
  for (const auto& [kind, rate] :
       {std::pair(OptimizerKind::sgd, 0.1), {OptimizerKind::adamw, 0.01}}) {
    config_.train.optimizer = kind;
    config_.train.lr = rate;
    const RunRecord result = run();
    const double accuracy = result.history.at(result.best_epoch - 1).values.at("val_accuracy");
    EXPECT_GE(accuracy, 0.95);
    const Evaluation again = evaluate(result.folder, result.folder / "config.yaml", config_.device,
                                      config_.train.precision);
    EXPECT_NEAR(again.metrics.at("accuracy"), accuracy, 0.011);
    EXPECT_EQ(again.samples, 200);
  }
}

TEST_P(TrainingIn, AGraphEndsWhereEagerStepsDo) {
  if (device().is_cpu()) GTEST_SKIP() << "graphs need a GPU";
  config_.train.deterministic = true;
  const auto compare = [&] {
    config_.train.graph = false;
    const RunRecord eager = run();
    config_.train.graph = true;
    expect_alike(run(), eager, 0);
  };
  compare();
  use_model("dropping");
  compare();
  config_.train.optimizer = OptimizerKind::adamw;
  config_.train.clip = 0.5;
  config_.train.accumulate = 2;
  compare();
  EXPECT_EQ(said_.find("without a CUDA graph"), std::string::npos);
}

TEST_P(TrainingIn, ResumesToTheSameWeights) {
  config_.train.deterministic = true;
  config_.train.optimizer = OptimizerKind::adamw;
  config_.train.lr = 0.01;
  config_.train.accumulate = 2;
  const RunRecord whole = run();
  const auto out = dir_.path() / "stopped";
  bool resume = false;
  for (const int looks : {3, 4, 2}) {
    EXPECT_FAILS(run({.out = out,
                      .resume = resume,
                      .should_stop = [left = looks]() mutable { return left-- == 0; }}),
                 "--resume");
    resume = true;
  }
  expect_alike(run({.out = out, .resume = true}), whole, 0);
}

TEST_P(Training, FusedKernelsTrainLikePlainOnes) {
  config_.train.precision = Precision::fp32;
  config_.train.epochs = 1;
  config_.train.lr = 0.002;
  const RunRecord fused = run();
  config_.train.fused = false;
  expect_alike(fused, run(), 2e-2);
}

TEST_P(Training, HostSideStateIsSafeByDefault) {
  use_model("counting");
  EXPECT_EQ(stored(run()).at("steps").item<int>(), 3 * 7);
  if (device().is_cuda()) {
    EXPECT_HAS(said_, "static constexpr bool capturable = true;");
  }
}

TEST_P(Training, StreamingGivesWhatCachingDoes) {
  config_.train.deterministic = true;
  const RunRecord cached = run();
  config_.data.cache_mb = 0;
  expect_alike(run(), cached, 0);
}

TEST_P(Training, AccumulationEqualsALargerBatch) {
  use_model("plain", "{dropout: 0}");
  config_.augment = {};
  config_.train = {.epochs = 1,
                   .batch_size = 64,
                   .lr = 0.005,
                   .warmup = 0,
                   .decay = Decay::none,
                   .precision = Precision::fp32};
  const RunRecord large = run();
  config_.train.batch_size = 16;
  config_.train.accumulate = 4;
  expect_alike(run(), large, 1e-4);
}

TEST_P(Training, DivergenceKeepsTheLastGoodCheckpoint) {
  use_model("plain");
  const RunRecord good = run();
  const std::string before = read_file(good.folder / "last.safetensors");
  config_.train.epochs = 6;
  config_.train.lr = 1e30;
  EXPECT_FAILS(run({.out = good.folder, .resume = true}), "diverged");
  EXPECT_EQ(read_file(good.folder / "last.safetensors"), before);
}

TEST_P(Training, FineTunesAFrozenBackboneOnOtherClasses) {
  const RunRecord first = run();
  config_.model.weights = first.folder;
  config_.model.freeze_backbone = true;
  config_.data.name = "noise";
  config_.data.options = Options::from_yaml("{count: 64, classes: 3}");
  const Tensors tuned = stored(run());
  EXPECT_HAS(said_, "is replaced by a new one for 3");
  for (const auto& [name, before] : stored(first, "best.safetensors")) {
    EXPECT_EQ(tuned.at(name).equal(before), !name.starts_with("fc.")) << name;
  }
  config_.model.options = Options::from_yaml("{width: 16}");
  EXPECT_FAILS(run(), "bn1.bias is [8], not [16]");
}

TEST_P(Training, StopsEarlyAndRunsQuickly) {
  use_model("plain");
  config_.train = {.epochs = 50, .batch_size = 8, .lr = 1e-30, .patience = 2, .max_batches = 2};
  EXPECT_EQ(run().history.size(), 3U);
  use_model("counting");
  config_.train.epochs = 1;
  EXPECT_EQ(stored(run()).at("steps").item<int>(), 2);
}

TEST_P(Training, GuardsItsFolder) {
  config_.train.epochs = 1;
  const auto out = dir_.path() / "mine";
  run({.out = out, .on_epoch = [&](const EpochRecord&) {
         EXPECT_FAILS(train(testing::quick_config(), {.out = out, .resume = true}),
                      "another run is using");
       }});
  EXPECT_FAILS_AS(UsageError, run({.out = out}), "is not empty");
  config_.train.momentum = 0.5;
  EXPECT_FAILS_AS(UsageError, run({.out = out, .resume = true}), "momentum: 0.9");
}

TEST_P(Training, NamesTheSettingWhenMemoryRunsOut) {
  if (device().is_cpu()) GTEST_SKIP() << "needs a GPU";
  config_.model.options = Options::from_yaml("{width: 1024}");
  config_.data.size = 1024;
  config_.train.batch_size = 200;
  EXPECT_FAILS(run(), "Lower train.batch_size");
}

}  // namespace
}  // namespace kindling
