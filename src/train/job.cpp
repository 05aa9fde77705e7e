// Builds the data, the model and the task of a config, and loads pretrained weights.
#include <kindling/train/job.h>

#include <kindling/config/error.h>
#include <kindling/doctor/machine.h>
#include <kindling/nn/device.h>
#include <kindling/nn/gpu.h>
#include <kindling/nn/model_source.h>
#include <kindling/nn/weights.h>

#include <ATen/Context.h>

#include <future>

namespace kindling {
namespace {

void seed_generator(at::Device device, int64_t seed) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(seed);
}

void set_deterministic(bool on) {
  at::globalContext().setDeterministicCuDNN(on);
  at::globalContext().setDeterministicAlgorithms(on, false);
  at::globalContext().setDeterministicFillUninitializedMemory(false);
}

/// For decoded samples: `data.cache_mb`, or else a quarter of the device's free memory.
int64_t cache_budget(const DataConfig& config, at::Device device) {
  if (config.cache_mb >= 0) return config.cache_mb << 20;
  return (device.is_cuda() ? gpu::free_memory(device.index()) : doctor::usable_memory()) / 4;
}

/// Loads pretrained weights. Their last layer is kept only if it is for the same outputs.
void start_from(const ModelSource& source, const Job& job, const Say& say) {
  const std::string& name = job.config.model.weights;
  Tensors weights = model_tensors(source.content);
  const Tensors head = head_of(*job.model.module, job.info.outputs);
  const auto stored = weights.find(head.begin()->first);
  if (stored != weights.end() && stored->second.dim() > 0) {
    const int64_t outputs = stored->second.size(0);
    if (outputs != job.info.outputs || (source.info && source.info->classes != job.info.classes)) {
      // From zero, its first gradients send no noise into the layers before it.
      for (const auto& [key, fresh] : head) weights[key] = fresh.new_zeros(fresh.sizes());
      say(text("The last layer of ", name, ", for ", outputs,
               " other classes, is replaced by a new one for ", job.info.outputs, '.'));
    }
  }
  if (!source.info) {
    say(text(name,
             " does not say how its inputs were normalised: the data set's own way is used."));
  }
  assign(state_of(*job.model.module), weights, name);
}

}  // namespace

Job::Job(Config settings, const Say& say) : config(std::move(settings)) {
  validate(config);
  limit_threads();
  set_deterministic(config.train.deterministic);
  auto started = start_device(config.device);  // Meanwhile the host builds data and model.

  task = make_task(config.task.name, config.task.options);
  std::optional<ModelSource> source;
  if (!config.model.weights.empty()) source = open_model(config.model.weights);
  const bool described = source && source->info;
  data = make_data(
      {.config = config,
       .preprocessing = described ? std::optional(source->info->preprocessing) : std::nullopt});
  info = {.architecture = config.model.name,
          .options = config.model.options,
          .task = config.task.name,
          .task_options = config.task.options,
          .outputs = data.outputs,
          .classes = data.classes,
          .preprocessing = data.preprocessing};
  seed_generator(at::kCPU, config.seed);
  model = make_model(info);
  if (source) start_from(*source, *this, say);
  if (config.model.freeze_backbone) {
    const Tensors head = head_of(*model.module, info.outputs);
    for (const auto& item : model.module->named_parameters()) {
      item->set_requires_grad(head.contains(item.key()));
    }
  }

  device = started.get();
  stream.reset_stream(job_stream(device));
  if (device.is_cuda()) seed_generator(device, config.seed);
  execution = {.type = choose_precision(config.train.precision, device),
               .fused = config.train.fused};
  model.module->to(device);
}

Loader Job::loader(const std::shared_ptr<const Dataset>& part, const Say& say) const {
  const int64_t all = data.train->size() + data.val->size();
  const auto on_skip = [this, say, all](const std::string& source, const std::string& reason) {
    say(text("Skipped ", source, ": ", reason));
    if (static_cast<double>(++skipped) > config.data.max_bad_share * static_cast<double>(all)) {
      throw Error(skipped, " of ", all, " samples cannot be read, more than data.max_bad_share (",
                  config.data.max_bad_share, ") allows. `kindling inspect` lists all bad images.");
    }
  };
  const double share = static_cast<double>(part->size()) / static_cast<double>(all);
  const auto budget = share * static_cast<double>(cache_budget(config.data, device));
  return {part,
          {.device = device,
           .batch_size = config.train.batch_size,
           .budget = static_cast<int64_t>(budget),
           .on_skip = on_skip}};
}

void Job::set_training(bool on) const { model.module->train(on && !config.model.freeze_backbone); }

}  // namespace kindling
