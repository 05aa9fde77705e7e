// Tasks, by name. A task is a loss with its metrics: all that the trainer knows of a model's
// purpose.
#pragma once

#include <kindling/config/options.h>

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace kindling {

/// The metric by which a run picks its best epoch.
struct Goal {
  std::string metric = "loss";
  bool maximize = false;
};

class Task {
 public:
  virtual ~Task() = default;

  /// The mean over the batch. Under mixed precision `outputs` may have 16 bits.
  virtual at::Tensor loss(const at::Tensor& outputs, const at::Tensor& targets) const = 0;

  /// By name, one value for each sample. Validation reports their means.
  virtual std::map<std::string, at::Tensor> metrics(const at::Tensor& /*outputs*/,
                                                    const at::Tensor& /*targets*/) const {
    return {};
  }

  virtual Goal goal() const { return {}; }

  /// True promises that `loss` does the same on the host each time, as for a model.
  virtual bool capturable() const { return false; }
};

bool add_task(const std::string& name, std::function<std::unique_ptr<Task>(const Options&)> make);

/// Registers a task whose constructor takes the other keys of the config's `task` section:
///
///     const bool registered = kindling::register_task<MyTask>("mine");
template <typename Type>
bool register_task(const std::string& name) {
  return add_task(name, [](const Options& options) { return std::make_unique<Type>(options); });
}

std::unique_ptr<Task> make_task(const std::string& name, const Options& options);

}  // namespace kindling
