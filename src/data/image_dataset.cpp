// Turns labelled images into the samples of a data set.
#include <kindling/data/image_dataset.h>

#include <kindling/config/error.h>
#include <kindling/data/image.h>
#include <kindling/data/transform.h>
#include <kindling/nn/execution.h>

#include <ATen/ops/tensor.h>

namespace kindling {

Images image_files(LabelledFiles files) {
  const auto paths = std::make_shared<const std::vector<std::string>>(std::move(files.paths));
  return {.read = [paths](int64_t index, int side) { return read_image(paths->at(index), side); },
          .targets = at::tensor(files.labels),
          .source = [paths](int64_t index) { return paths->at(index); }};
}

ImageDataset::ImageDataset(Images images, Preprocessing preprocessing, AugmentConfig augment)
    : images_(std::move(images)),
      preprocessing_(std::move(preprocessing)),
      augment_(augment),
      side_(augment.min_area < 1 ? resized_side(preprocessing_) : preprocessing_.size) {
  if (augment.shift >= preprocessing_.size) {
    throw UsageError("augment.shift is ", augment.shift, ", which moves an image of ",
                     preprocessing_.size, " pixels out of sight");
  }
}

Batch ImageDataset::get(int64_t index) const {
  const cv::Mat image = images_.read(index, static_cast<int>(resized_side(preprocessing_)));
  return {.inputs = fit_image(image, preprocessing_, side_), .targets = images_.targets[index]};
}

std::optional<Batch> ImageDataset::all() const {
  const bool as_stored =
      images_.pixels.defined() && resized_side(preprocessing_) == side_ &&
      images_.pixels.sizes() == at::IntArrayRef({size(), side_, side_, preprocessing_.channels});
  if (!as_stored) return std::nullopt;
  return Batch{.inputs = images_.pixels, .targets = images_.targets};
}

Batch ImageDataset::prepare(Batch batch) const {
  const at::Tensor inputs = empty_inputs(batch.inputs.size(0), preprocessing_,
                                         batch.inputs.options().dtype(execution().type));
  normalize_images(batch.inputs, preprocessing_, augment_, inputs);
  return {.inputs = inputs, .targets = batch.targets};
}

std::string ImageDataset::source(int64_t index) const {
  return images_.source ? images_.source(index) : Dataset::source(index);
}

Preprocessing choose_preprocessing(const DataSpec& spec, const Preprocessing& own) {
  Preprocessing chosen = spec.preprocessing.value_or(own);
  if (spec.config.data.size != 0) chosen.size = spec.config.data.size;
  return chosen;
}

Data image_data(const DataSpec& spec, const Preprocessing& own, std::vector<std::string> classes,
                Images train, Images val) {
  const Preprocessing preprocessing = choose_preprocessing(spec, own);
  return {
      .train = std::make_shared<ImageDataset>(std::move(train), preprocessing, spec.config.augment),
      .val = std::make_shared<ImageDataset>(std::move(val), preprocessing),
      .outputs = std::ssize(classes),
      .classes = std::move(classes),
      .preprocessing = preprocessing};
}

}  // namespace kindling
