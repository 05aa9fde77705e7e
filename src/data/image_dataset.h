// A data set of labelled OpenCV images, with resizing, augmentation and normalisation.
#pragma once

#include <kindling/data/dataset.h>
#include <kindling/data/folder.h>

#include <opencv2/core/mat.hpp>

namespace kindling {

struct Images {
  /// 8-bit gray or BGR, of any size. The short side is needed at `side` pixels, at most.
  std::function<cv::Mat(int64_t index, int side)> read;
  at::Tensor targets;  ///< A row for each image.
  std::function<std::string(int64_t index)> source = {};
  at::Tensor pixels = {};  ///< Bytes [N, side, side, channels], where `read` only looks into them.
};

Images image_files(LabelledFiles files);

class ImageDataset : public Dataset {
 public:
  ImageDataset(Images images, Preprocessing preprocessing, AugmentConfig augment = {});

  int64_t size() const override { return images_.targets.size(0); }
  Batch get(int64_t index) const override;
  std::optional<Batch> all() const override;
  Batch prepare(Batch batch) const override;
  std::string source(int64_t index) const override;
  bool cacheable() const override { return true; }
  bool capturable() const override { return true; }

 private:
  Images images_;
  Preprocessing preprocessing_;
  AugmentConfig augment_;
  int64_t side_;  // As stored. Random crops get the margin that the centre crop would cut off.
};

/// The preprocessing of the model's weights, or else the set's `own`, at the size in the config.
Preprocessing choose_preprocessing(const DataSpec& spec, const Preprocessing& own);

/// A classification set, of which `train` is augmented as the config says.
Data image_data(const DataSpec& spec, const Preprocessing& own, std::vector<std::string> classes,
                Images train, Images val);

}  // namespace kindling
