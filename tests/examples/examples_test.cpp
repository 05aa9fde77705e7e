// The operator of docs/examples, and a run of its model, data set and task, on each device.
#include <kindling/infer/predictor.h>
#include <kindling/nn/cuda/compile.h>
#include <kindling/train/train.h>

#include <ATen/ops/linspace.h>
#include <opencv2/imgproc.hpp>

#include "../../docs/examples/squareplus.h"
#include "../support/devices.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

class Examples : public testing::OnTarget {};
FOR_EACH_PRECISION(Examples);

TEST_P(Examples, SquareplusAndItsGradientFollowTheFormula) {
  // Transposed, and not a whole number of blocks.
  const at::Tensor x = at::linspace(-6, 6, 1001).view({7, 143}).t().to(device(), type());
  const at::Tensor grad = at::linspace(1, 2, 7).to(device(), type()).expand({143, 7});
  const at::Tensor y = squareplus(x.requires_grad_());
  y.backward(grad);

  const at::Tensor wide = x.detach().to(at::kDouble);
  const at::Tensor root = (wide * wide + 4).sqrt();
  EXPECT_EQ(y.scalar_type(), type());
  EXPECT_LE(testing::error_of(y, (wide + root) / 2), rounding());
  EXPECT_LE(testing::error_of(x.grad(), grad * (1 + wide / root) / 2), rounding());
}

TEST_P(Examples, LearnToLocateADot) {
  const testing::TempDir dir;
  Config config = load_config(KINDLING_SOURCE_DIR "/docs/examples/locate.yaml");
  config.device = GetParam().device;
  config.train.precision = GetParam().precision;
  const RunRecord run = train(config, {.out = dir.path()});
  EXPECT_LT(run.history.back().values.at("val_distance"), 0.06);  // A pixel. The centre gets 0.38.

  cv::Mat image(16, 16, CV_8UC1, 16);
  cv::circle(image, {4, 10}, 3, 255, cv::FILLED);
  const cv::Mat place = Predictor(run.folder, {.device = config.device}).outputs(image);
  EXPECT_NEAR(16 * place.at<float>(0), 4, 1);
  EXPECT_NEAR(16 * place.at<float>(1), 10, 1);
}

TEST(ExampleKernels, CompileWithoutAGpu) {
  if (!gpu::compiled_in()) GTEST_SKIP() << "this LibTorch has no CUDA";
  for (const std::string kernel : {"forward", "backward"}) {
    for (const char* type : {"<float>", "<bf16>", "<fp16>"}) {
      EXPECT_TRUE(cuda::compile("squareplus.cu", kernel + type, 80).code.starts_with("\177ELF"));
    }
  }
}

}  // namespace
}  // namespace kindling
