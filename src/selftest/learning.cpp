// From OpenCV images to a trained, stored and reloaded model, through the code that users get.
#include <kindling/data/image.h>
#include <kindling/data/image_dataset.h>
#include <kindling/data/shapes.h>
#include <kindling/infer/predictor.h>
#include <kindling/nn/layers.h>
#include <kindling/selftest/proof.h>
#include <kindling/train/train.h>

#include <ATen/TensorOperators.h>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

namespace kindling::selftest {
namespace {

namespace nn = torch::nn;

constexpr int kSide = 32;
constexpr int64_t kTrain = 2048;
constexpr int64_t kVal = 512;
constexpr double kLeastAccuracy = 0.95;

/// The self-test's own model, so that edits in models/ cannot affect it.
class SmallNet : public nn::Module {
 public:
  static constexpr bool capturable = true;

  explicit SmallNet(const ModelSpec& spec) {
    int64_t inputs = spec.channels;
    for (const int64_t outputs : {16, 32, 32}) {
      convs_.emplace_back(
          register_module(text("conv", convs_.size()), make_conv(inputs, outputs, 3)));
      norms_.emplace_back(register_module(text("bn", norms_.size()), nn::BatchNorm2d(outputs)));
      inputs = outputs;
    }
    fc_ = register_module("fc", nn::Linear(inputs, spec.outputs));
  }

  at::Tensor forward(at::Tensor x) {
    for (size_t i = 0; i < convs_.size(); ++i)
      x = conv_norm(x, convs_[i], norms_[i], {.pool = Pool::max2x2});
    return pool_linear(x, fc_);
  }

 private:
  std::vector<nn::Conv2d> convs_;
  std::vector<nn::BatchNorm2d> norms_;
  nn::Linear fc_{nullptr};
};

/// As the image would be after a trip through a file.
cv::Mat encoded_and_decoded(const cv::Mat& image, const char* format) {
  std::vector<uint8_t> bytes;
  cv::imencode(format, image, bytes);
  return decode_image({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

/// The label of image `index` is that index modulo the number of classes.
cv::Mat sample(int64_t seed, int64_t index) {
  const int64_t label = index % std::ssize(shape_classes());
  return encoded_and_decoded(draw_shape(label, kSide, seed * 10'000 + index), ".jpg");
}

Data shapes_through_jpeg(const DataSpec& spec) {
  const auto part = [seed = spec.config.seed](int64_t first, int64_t count) {
    return Images{.read = [=](int64_t i, int) { return sample(seed, first + i); },
                  .targets = at::arange(first, first + count) % std::ssize(shape_classes())};
  };
  const Preprocessing preprocessing{
      .size = kSide, .mean = {0.5, 0.5, 0.5}, .std = {0.25, 0.25, 0.25}};
  return image_data(spec, preprocessing, shape_classes(), part(0, kTrain), part(kTrain, kVal));
}

const bool registered =
    register_model<SmallNet>("selftest") && register_data("selftest", shapes_through_jpeg);

}  // namespace

std::string prove_images(const Subject& subject) {
  // Black, with a red, a green and a blue quarter. OpenCV's order is blue, green, red.
  constexpr int kHalf = kSide / 2;
  cv::Mat drawn(kSide, kSide, CV_8UC3, cv::Scalar(0, 0, 0));
  cv::rectangle(drawn, cv::Rect(0, 0, kHalf, kHalf), {0, 0, 255}, cv::FILLED);
  cv::rectangle(drawn, cv::Rect(kHalf, 0, kHalf, kHalf), {0, 204, 0}, cv::FILLED);
  cv::rectangle(drawn, cv::Rect(0, kHalf, kHalf, kHalf), {153, 0, 0}, cv::FILLED);
  const at::Tensor wanted = at::zeros({3, kSide, kSide});
  wanted[0].narrow(0, 0, kHalf).narrow(1, 0, kHalf).fill_(1.0);
  wanted[1].narrow(0, 0, kHalf).narrow(1, kHalf, kHalf).fill_(0.8);
  wanted[2].narrow(0, kHalf, kHalf).narrow(1, 0, kHalf).fill_(0.6);

  const Preprocessing preprocessing{
      .size = kSide, .mean = {0.1, 0.2, 0.3}, .std = {0.5, 0.25, 0.75}};
  const auto per_channel = [](const std::vector<double>& values) {
    return at::tensor(values).view({3, 1, 1});
  };
  for (const auto& [format, tolerance] : {std::pair(".png", 1e-5), std::pair(".jpg", 0.15)}) {
    const ImageDataset set(
        {.read = [&, as = format](int64_t, int) { return encoded_and_decoded(drawn, as); },
         .targets = at::zeros({1})},
        preprocessing);
    const Batch batch =
        set.prepare({.inputs = set.get(0).inputs.unsqueeze(0).to(subject.device), .targets = {}});
    require_close(subject.on_result(batch.inputs[0]),
                  (wanted - per_channel(preprocessing.mean)) / per_channel(preprocessing.std),
                  tolerance, text("a drawn ", format, " as the model's input"),
                  "preprocess-mismatch");
  }
  return "PNG and JPEG reach the model in the right colour order, layout and scale";
}

std::string prove_training(const Subject& subject) {
  Config config;
  config.device = subject.device.str();
  config.seed = subject.seed;
  config.model.name = config.data.name = "selftest";
  config.augment = {.flip = true, .shift = 2};
  config.train = {.epochs = 4, .batch_size = 64, .lr = 0.1};
  subject.on_config(config);
  const RunRecord run = train(config, {.out = subject.scratch});
  const double accuracy = run.history.back().values.at("val_accuracy");
  std::string summary = text("a convnet learnt drawn shapes to ", fixed(100 * accuracy, 1), "% on ",
                             kVal, " new images");
  if (accuracy < kLeastAccuracy)
    throw Failure("training-failed", summary + ", where 95% is the least");
  return summary;
}

std::string prove_inference(const Subject& subject) {
  constexpr int64_t kImages = 64;
  const int64_t kinds = std::ssize(shape_classes());
  std::vector<cv::Mat> images;
  images.reserve(kImages);
  for (int64_t i = 0; i < kImages; ++i) images.push_back(sample(subject.seed, kTrain + kVal + i));
  const auto probabilities = [&](at::Device device) {
    const Predictor predictor(subject.scratch.string(), {.device = device.str(), .tune = false});
    std::vector<double> values(kImages * kinds);
    const std::vector<Ranking> rankings = predictor.predict(images, kinds);
    for (int64_t i = 0; i < kImages; ++i) {
      for (const Prediction& guess : rankings[i])
        values[i * kinds + guess.index] = guess.probability;
    }
    return at::tensor(values).view({kImages, kinds});
  };
  const at::Tensor result = subject.on_result(probabilities(subject.device));
  const auto right = (result.argmax(1) == at::arange(kImages) % kinds).sum().item<int64_t>();
  std::string summary = text("saved and loaded, it gets ", right, " of ", kImages, " right");
  if (right < kImages * 7 / 8) throw Failure("model-roundtrip", summary);
  if (subject.device.is_cpu()) return summary;
  return summary + "; GPU and CPU differ by " +
         require_close(result, probabilities(at::kCPU), 0.03,
                       "the GPU's prediction, against the CPU's,", "model-roundtrip");
}

}  // namespace kindling::selftest
