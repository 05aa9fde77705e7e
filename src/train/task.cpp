#include <kindling/train/task.h>

#include <kindling/config/registry.h>
#include <kindling/nn/loss.h>

namespace kindling {
namespace {

using Tasks = Registry<std::function<std::unique_ptr<Task>(const Options&)>>;

class Classification : public Task {
 public:
  explicit Classification(const Options& options)
      : smoothing_(options.number("label_smoothing", 0.1, 0, 1)) {}

  at::Tensor loss(const at::Tensor& outputs, const at::Tensor& targets) const override {
    return cross_entropy(outputs, targets, smoothing_);
  }
  std::map<std::string, at::Tensor> metrics(const at::Tensor& outputs,
                                            const at::Tensor& targets) const override {
    return {{"accuracy", outputs.argmax(1).eq(targets)}};
  }
  Goal goal() const override { return {.metric = "accuracy", .maximize = true}; }
  bool capturable() const override { return true; }

 private:
  double smoothing_;
};

const bool registered = register_task<Classification>("classification");

}  // namespace

bool add_task(const std::string& name, std::function<std::unique_ptr<Task>(const Options&)> make) {
  return Tasks::add(name, std::move(make));
}

std::unique_ptr<Task> make_task(const std::string& name, const Options& options) {
  auto task = Tasks::find("task", name)(options);
  options.reject_unread();
  return task;
}

}  // namespace kindling
