// A task, which is a loss with its metrics: regression of a point.
#include <kindling/train/task.h>

#include <ATen/ops/huber_loss.h>

namespace {

class Locate : public kindling::Task {
 public:
  explicit Locate(const kindling::Options& options) : delta_(options.number("delta", 0.1, 1e-6)) {}

  at::Tensor loss(const at::Tensor& outputs, const at::Tensor& targets) const override {
    return at::huber_loss(outputs.to(at::kFloat), targets, at::Reduction::Mean, delta_);
  }

  /// One value for each sample. The run reports their mean as `val_distance`.
  std::map<std::string, at::Tensor> metrics(const at::Tensor& outputs,
                                            const at::Tensor& targets) const override {
    return {{"distance", targets.sub(outputs).norm(2, 1)}};
  }

  kindling::Goal goal() const override { return {.metric = "distance", .maximize = false}; }
  bool capturable() const override { return true; }

 private:
  double delta_;
};

const bool registered = kindling::register_task<Locate>("locate");

}  // namespace
