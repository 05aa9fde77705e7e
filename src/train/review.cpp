#include <kindling/train/review.h>

#include <kindling/data/image_dataset.h>
#include <kindling/data/transform.h>
#include <kindling/train/validate.h>

#include <algorithm>

namespace kindling {
namespace {

constexpr int64_t kPictures = 24;

void add_mistakes(const Job& job, Loader& val, RunRecord& record) {
  std::vector<Mistake>& worst = record.mistakes;
  for_each_output(job.model, val, job.device, job.execution,
                  [&](const Batch& batch, const at::Tensor& outputs) {
                    if (outputs.dim() != 2 || batch.targets.dim() != 1 ||
                        batch.targets.scalar_type() != at::kLong)
                      return;
                    const auto [probabilities, predictions] =
                        outputs.cpu().to(at::kFloat).softmax(1).max(1);
                    const at::Tensor labels = batch.targets.cpu();
                    for (int64_t i = 0; i < labels.size(0); ++i) {
                      Mistake seen{.image = {},
                                   .source = {},
                                   .label = labels.data_ptr<int64_t>()[i],
                                   .predicted = predictions.data_ptr<int64_t>()[i],
                                   .probability = probabilities.data_ptr<float>()[i]};
                      ++record.confusion[{seen.label, seen.predicted}];
                      const auto place = std::ranges::upper_bound(
                          worst, seen.probability, std::greater(), &Mistake::probability);
                      if (seen.label == seen.predicted || place - worst.begin() == kPictures)
                        continue;
                      seen.source = val.dataset().source(val.indices()[i]);
                      seen.image = to_image(batch.inputs[i], job.info.preprocessing);
                      worst.insert(place, std::move(seen));
                      if (std::ssize(worst) > kPictures) worst.pop_back();
                    }
                  });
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
  if (images(val) && !job.info.classes.empty()) add_mistakes(job, val, record);
}

}  // namespace kindling
