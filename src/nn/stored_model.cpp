#include <kindling/nn/stored_model.h>

#include <kindling/config/error.h>
#include <kindling/nn/device.h>
#include <kindling/nn/model_source.h>
#include <kindling/nn/weights.h>

namespace kindling {
namespace {

std::vector<ForeignLoader>& foreign_loaders() {
  static std::vector<ForeignLoader> all;
  return all;
}

}  // namespace

StoredModel load_model(const std::string& name, const std::string& device, Precision precision) {
  limit_threads();
  auto started = start_device(device);
  const ModelSource source = open_model(name);
  if (!source.info) {
    throw Error(name,
                " holds bare weights, with no architecture, classes or preprocessing. "
                "It can be the start of a training run, as model.weights.");
  }
  const Model model = make_model(*source.info);
  assign(state_of(*model.module), model_tensors(source.content), name);
  model.module->eval();

  const at::Device chosen = started.get();
  model.module->to(chosen);
  return {.info = *source.info,
          .model = model,
          .stream = job_stream(chosen),
          .type = choose_precision(precision, chosen)};
}

StoredModel load_model(const std::string& name, const std::string& device, Precision precision,
                       const ForeignOptions& foreign) {
  for (const ForeignLoader load : foreign_loaders()) {
    if (auto stored = load(name, device, precision, foreign)) return *std::move(stored);
  }
  StoredModel stored = load_model(name, device, precision);
  if (!foreign.describe.empty()) throw UsageError(name, " describes itself: leave --describe out");
  return stored;
}

bool add_foreign_loader(ForeignLoader load) {
  foreign_loaders().push_back(load);
  return true;
}

}  // namespace kindling
