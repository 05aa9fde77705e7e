// Copies a run's state to its checkpoint, and back.
#include <kindling/train/checkpoint.h>

#include <kindling/config/error.h>

#include <ATen/Context.h>

#include <cmath>

namespace kindling {
namespace {

constexpr const char* kProgressKey = "kindling.progress";

std::map<std::string, at::Generator> generators(at::Device device) {
  std::map<std::string, at::Generator> all;
  for (const at::Device& owner : {at::Device(at::kCPU), device}) {
    all[text("random/", owner.type())] = at::globalContext().defaultGenerator(owner);
  }
  return all;
}

}  // namespace

void require_finite(double value, const std::string& what) {
  if (std::isfinite(value)) return;
  throw Error("training diverged: ", what, " is ", std::abs(value),
              ". The run folder keeps its last good checkpoint. Lower train.lr or set train.clip.");
}

Checkpoint::Checkpoint(const Job& job, const Stepper& stepper, Progress progress)
    : model_(snapshot(state_of(*job.model.module))),
      training_(snapshot(stepper.state())),
      metadata_(to_metadata(job.info)),
      progress_(std::move(progress)) {
  for (const auto& [name, generator] : generators(job.device))
    training_[name] = generator.get_state();
}

void Checkpoint::write(const RunFolder& folder, bool is_best) const {
  Tensors all = model_;
  for (const auto& [name, tensor] : training_) all[text(kTrainingPrefix, name)] = tensor;
  for (const auto& [name, tensor] : model_) {
    // A buffer may hold infinities on purpose, as a mask does.
    if (tensor.is_floating_point() && tensor.isnan().any().item<bool>()) require_finite(NAN, name);
  }
  // In this order, a crash in between costs at most the repeat of one epoch.
  if (is_best) write_tensors(folder.best(), model_, metadata_);
  Metadata metadata = metadata_;
  metadata[kProgressKey] = to_json(progress_);
  write_tensors(folder.last(), all, metadata);
  folder.write_metrics(progress_.history);
}

Progress Checkpoint::restore(const RunFolder& folder, const Job& job, const Stepper& stepper) {
  const Safetensors file = read_safetensors(folder.last());
  const std::string name = folder.last().string();
  const auto info = from_metadata(file.metadata);
  if (!info || !file.metadata.contains(kProgressKey)) throw Error(name, " is not a checkpoint");
  Progress progress = progress_from_json(file.metadata.at(kProgressKey));
  if (info->classes != job.info.classes || progress.samples != job.data.train->size()) {
    throw Error("the data has changed since ", name, " was written: it had ", progress.samples,
                " training samples in ", info->classes.size(), " classes. ",
                "To start a new run from these weights, set model.weights to that file.");
  }
  assign(state_of(*job.model.module), model_tensors(file), name);

  // What is in only one of the two belongs to another device or precision, and starts afresh.
  const Tensors stored = training_tensors(file);
  for (const auto& [key, live] : stepper.state()) {
    if (stored.contains(key)) live.copy_(stored.at(key));
  }
  for (auto [key, generator] : generators(job.device)) {
    if (stored.contains(key)) generator.set_state(stored.at(key));
  }
  return progress;
}

}  // namespace kindling
