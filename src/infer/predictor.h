// Classifies images with a stored model. This header needs none of LibTorch's.
//
//     const kindling::Predictor predictor("runs/finetune");
//     const auto best = predictor.predict(image).front();
//     std::cout << best.label << ' ' << best.probability;
#pragma once

#include <kindling/config/config.h>
#include <kindling/nn/foreign_options.h>
#include <kindling/nn/model_info.h>

#include <opencv2/core/mat.hpp>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace kindling {

struct Prediction {
  int64_t index = 0;
  std::string label;
  double probability = 0;
};

/// The likeliest classes first.
using Ranking = std::vector<Prediction>;

struct FileResult {
  std::string path;
  Ranking top;
  std::string error;  ///< Why the file could not be read, if `top` is empty.
};

struct PredictorOptions {
  std::string device = "auto";
  Precision precision = Precision::automatic;
  /// Time cuDNN's engines. It takes seconds, once per machine and batch size.
  bool tune = true;
  ForeignOptions foreign = {};
};

/// Any number of threads may call one Predictor at once.
class Predictor {
 public:
  /// `model` is a run folder, a .safetensors file or hf:OWNER/NAME. With `options.foreign` it may
  /// be an AOTInductor or TorchScript file.
  explicit Predictor(const std::string& model, const PredictorOptions& options = {});

  /// An image is gray, BGR or BGRA, of 8 or 16 bits and any size, and may be a region of another.
  Ranking predict(const cv::Mat& image, int64_t top = 1) const;
  std::vector<Ranking> predict(const std::vector<cv::Mat>& images, int64_t top = 1) const;

  /// Decodes on all cores, and calls `use` for each path in turn.
  void predict_files(const std::vector<std::string>& paths, int64_t top,
                     const std::function<void(const FileResult&)>& use) const;

  /// The model's raw outputs, in one row of floats: logits, or whatever another task trained.
  cv::Mat outputs(const cv::Mat& image) const;

  const ModelInfo& info() const;
  std::string device() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace kindling
