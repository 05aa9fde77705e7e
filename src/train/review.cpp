// Collects the pictures and counts that a report shows.
#include <kindling/train/review.h>

#include <kindling/data/image_dataset.h>
#include <kindling/data/transform.h>
#include <kindling/train/validate.h>

#include <algorithm>

namespace kindling {
namespace {

constexpr int64_t kPictures = 24;

/// Adds the current batch of `val` to the confusion matrix and the worst mistakes.
void add_batch(const Job& job, const Loader& val, const Batch& batch, const at::Tensor& outputs,
               RunRecord& record) {
  const at::Tensor labels = batch.targets.cpu();
  if (outputs.dim() != 2 || labels.dim() != 1 || labels.scalar_type() != at::kLong) return;
  const auto [probabilities, predictions] = outputs.cpu().to(at::kFloat).softmax(1).max(1);
  std::vector<Mistake>& worst = record.mistakes;
  for (int64_t i = 0; i < labels.size(0); ++i) {
    const int64_t label = labels.data_ptr<int64_t>()[i];
    const int64_t predicted = predictions.data_ptr<int64_t>()[i];
    const double probability = probabilities.data_ptr<float>()[i];
    ++record.confusion[{label, predicted}];
    const auto place =
        std::ranges::upper_bound(worst, probability, std::greater(), &Mistake::probability);
    if (label == predicted || place - worst.begin() == kPictures) continue;
    worst.insert(place, {.image = to_image(batch.inputs[i], job.info.preprocessing),
                         .source = val.dataset().source(val.indices()[i]),
                         .label = label,
                         .predicted = predicted,
                         .probability = probability});
    if (std::ssize(worst) > kPictures) worst.pop_back();
  }
}

}  // namespace

void review(const Job& job, Loader& train, Loader& val, RunRecord& record) {
  const auto images = [](const Loader& loader) {
    return dynamic_cast<const ImageDataset*>(&loader.dataset()) != nullptr;
  };
  if (images(train) && train.next() > 0) {
    const ExecutionScope scope(job.device, job.execution);
    for (const at::Tensor& input : train.batch().inputs.slice(0, 0, kPictures).cpu().unbind()) {
      record.augmented.push_back(to_image(input, job.info.preprocessing));
    }
  }
  if (!images(val) || job.info.classes.empty()) return;
  const auto add = [&](const Batch& batch, const at::Tensor& outputs) {
    add_batch(job, val, batch, outputs, record);
  };
  for_each_output(job.model, val, job.device, job.execution, add);
}

}  // namespace kindling
