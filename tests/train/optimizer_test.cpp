// The fused optimisers against their formulas in float64, and the schedule.
#include <kindling/train/optimizer.h>
#include <kindling/train/schedule.h>

#include <ATen/ops/randn.h>
#include <ATen/ops/zeros_like.h>

#include "../support/devices.h"

namespace kindling {
namespace {

using testing::error_of;

class Optimizing : public testing::OnTarget {
 protected:
  static void expect_formula(const TrainConfig& config, bool scaled) {
    at::Tensor wanted = at::randn({40, 24, 3, 3}).to(at::kDouble);
    at::Tensor first = at::zeros_like(wanted);
    at::Tensor second = at::zeros_like(wanted);
    const auto like_weight = [](const at::Tensor& t) {
      return t.to(device(), at::kFloat, false, true, at::MemoryFormat::ChannelsLast);
    };
    const at::Tensor weight = like_weight(wanted).set_requires_grad(true);
    Optimizer optimizer({{"weight", weight}}, config, scaled);
    for (int step = 1; step <= 4; ++step) {
      const double rate = 0.1 / step;
      optimizer.set_rate(rate);
      at::Tensor grad = at::randn(wanted.sizes()).to(at::kDouble);
      if (scaled) {  // An overflow must change nothing but the scale.
        weight.mutable_grad() = like_weight(grad * INFINITY);
        optimizer.step();
        EXPECT_EQ(optimizer.loss_scale().item<int>(), 65'536 >> step);
      }
      weight.mutable_grad() = like_weight(grad) * optimizer.loss_scale();
      optimizer.step();

      if (config.clip > 0) grad = grad * (config.clip / grad.norm());
      if (config.optimizer == OptimizerKind::sgd) {
        grad = grad + config.weight_decay * wanted;
        first = config.momentum * first + grad;
        wanted = wanted - rate * (grad + config.momentum * first);
      } else {
        first = 0.9 * first + 0.1 * grad;
        second = 0.999 * second + 0.001 * grad * grad;
        wanted = wanted * (1 - rate * config.weight_decay) -
                 rate * first / (1 - std::pow(0.9, step)) /
                     ((second / (1 - std::pow(0.999, step))).sqrt() + 1e-8);
      }
      EXPECT_LE(error_of(weight, wanted), 1e-5) << "step " << step;
    }
  }
};
FOR_EACH_DEVICE(Optimizing);

TEST_P(Optimizing, FollowsTheFormula) {
  for (const bool scaled : {false, true}) {
    expect_formula({.weight_decay = 0.1}, scaled);
    expect_formula({.momentum = 0, .clip = 10}, scaled);
    expect_formula({.optimizer = OptimizerKind::adamw, .weight_decay = 0.1}, scaled);
  }
}

TEST(Schedule, WarmsUpAndDecays) {
  TrainConfig config{.lr = 2, .warmup = 0.2, .warmup_start = 0.25, .decay = Decay::linear};
  EXPECT_DOUBLE_EQ(learning_rate(config, 0), 0.5);
  EXPECT_DOUBLE_EQ(learning_rate(config, 0.1), 1.25);
  EXPECT_DOUBLE_EQ(learning_rate(config, 0.2), 2);
  EXPECT_DOUBLE_EQ(learning_rate(config, 0.4), 1.5);
  config.decay = Decay::cosine;
  EXPECT_DOUBLE_EQ(learning_rate(config, 0.4), 1 + std::sqrt(0.5));
  EXPECT_NEAR(learning_rate(config, 1), 0, 1e-12);
  config.decay = Decay::none;
  EXPECT_DOUBLE_EQ(learning_rate(config, 0.9), 2);
}

}  // namespace
}  // namespace kindling
