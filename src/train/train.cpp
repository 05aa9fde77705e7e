#include <kindling/train/train.h>

#include <kindling/config/error.h>
#include <kindling/nn/device.h>
#include <kindling/train/checkpoint.h>
#include <kindling/train/review.h>
#include <kindling/train/schedule.h>
#include <kindling/train/validate.h>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randperm.h>

#include <chrono>
#include <future>

namespace kindling {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kSecondsBetweenLooks = 0.1;
constexpr int64_t kSamplesWorthTuning = 50'000;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

class Run {
 public:
  Run(const Config& config, const TrainOptions& options)
      : options_(options),
        job_(config, options.say),
        config_(job_.config.train),
        folder_(options.out, config.name, options.resume),
        train_(job_.loader(job_.data.train, options.say)),
        val_(job_.loader(job_.data.val, options.say)),
        stepper_(job_, train_, config_.epochs * limited(train_) >= kSamplesWorthTuning,
                 options.say) {
    progress_.samples = job_.data.train->size();
    folder_.write_config(job_.config);
    if (std::filesystem::exists(folder_.last())) {
      progress_ = Checkpoint::restore(folder_, job_, stepper_);
      folder_.write_metrics(progress_.history);
      options.say(
          text("Resuming after ", finished(), " epochs and ", progress_.position, " samples."));
    }
    options.say(text("Training ", config.model.name, " on ",
                     describe(job_.device, job_.execution.type), ": ", progress_.samples,
                     " samples, ", job_.data.val->size(), " for validation, into ",
                     folder_.path().string()));
  }

  RunRecord run() {
    while (finished() < config_.epochs && !out_of_patience()) run_epoch();
    if (saving_.valid()) saving_.get();
    if (finished() < config_.epochs) {
      options_.say(text("Stopped early: no new best in ", config_.patience, " epochs."));
    }
    if (job_.skipped > 0) options_.say(text("Unreadable samples skipped: ", job_.skipped));

    RunRecord result = record();
    assign(state_of(*job_.model.module), model_tensors(read_safetensors(folder_.best())),
           folder_.best().string());
    train_.start(shuffled(train_, 0, config_.batch_size));
    val_.start(val_order());
    review(job_, train_, val_, result);
    notify(&Observer::after_run, result);
    return result;
  }

 private:
  int64_t finished() const { return std::ssize(progress_.history); }

  bool out_of_patience() const {
    return config_.patience > 0 && finished() - progress_.best_epoch >= config_.patience;
  }

  /// The samples of one pass, which `train.max_batches` may cut short.
  int64_t limited(const Loader& loader) const {
    const int64_t all = loader.dataset().size();
    return config_.max_batches > 0 ? std::min(all, config_.max_batches * config_.batch_size) : all;
  }

  /// Depends on the seed and the epoch alone, so a resumed run finds it again.
  std::vector<int64_t> shuffled(const Loader& loader, int64_t epoch, int64_t count) const {
    const auto seed = static_cast<uint64_t>(job_.config.seed) * 1'000'003 + epoch;
    const at::Tensor order =
        at::randperm(loader.dataset().size(), at::detail::createCPUGenerator(seed));
    return {order.data_ptr<int64_t>(), order.data_ptr<int64_t>() + std::min(count, order.size(0))};
  }

  std::vector<int64_t> val_order() const {
    return config_.max_batches > 0 ? shuffled(val_, 0, limited(val_)) : in_order(limited(val_));
  }

  /// The share of the run that lies before `position` in this epoch.
  double done(int64_t position) const {
    const double of_epoch = static_cast<double>(position) / static_cast<double>(limited(train_));
    return (static_cast<double>(finished()) + of_epoch) / static_cast<double>(config_.epochs);
  }

  double mean_loss() const {
    const double loss = stepper_.loss_sum() / static_cast<double>(progress_.trained);
    require_finite(loss, text("the loss in epoch ", finished() + 1));
    return loss;
  }

  void run_epoch() {
    const auto start = Clock::now();
    EpochRecord epoch{.epoch = finished() + 1, .values = {{"lr", learning_rate(config_, done(0))}}};
    train_epoch();
    epoch.values["train_loss"] = mean_loss();

    Scores scores(*job_.task);
    val_.start(val_order());
    for_each_output(
        job_.model, val_, job_.device, job_.execution,
        [&](const Batch& batch, const at::Tensor& outputs) { scores.add(outputs, batch.targets); });
    for (const auto& [name, value] : scores.means()) {
      require_finite(value, "the validation " + name);
      epoch.values["val_" + name] = value;
    }
    epoch.values["seconds"] = seconds_since(start);

    const bool is_best = beats_best(epoch);
    if (is_best) progress_.best_epoch = epoch.epoch;
    progress_.history.push_back(epoch);
    progress_.position = progress_.trained = 0;
    stepper_.reset_loss();
    save(is_best);
    options_.on_epoch(epoch);
  }

  void train_epoch() {
    job_.set_training(true);
    train_.start(shuffled(train_, finished() + 1, limited(train_)), progress_.position);
    auto looked = Clock::now();
    int64_t trained_then = progress_.trained;
    for (int64_t size = train_.next(); size > 0; size = train_.next()) {
      if (!stepper_.holds_gradients() && options_.should_stop()) stop();
      // One sample left over has no batch statistics. It is another one in each epoch.
      if (size == 1 && config_.batch_size > 1 && progress_.trained > 0) break;
      stepper_.step(learning_rate(config_, done(progress_.position)));
      progress_.position = train_.position();
      progress_.trained += size;
      if (seconds_since(looked) < kSecondsBetweenLooks) continue;
      const double loss = mean_loss();
      options_.on_status(
          {.epoch = finished() + 1,
           .done = done(progress_.position),
           .loss = loss,
           .samples_per_second =
               static_cast<double>(progress_.trained - trained_then) / seconds_since(looked)});
      looked = Clock::now();
      trained_then = progress_.trained;
    }
    if (progress_.trained == 0) throw Error("none of the training samples could be read");
    stepper_.flush();
  }

  bool beats_best(const EpochRecord& epoch) const {
    const Goal goal = job_.task->goal();
    const std::string key = "val_" + goal.metric;
    if (!epoch.values.contains(key))
      throw Error("the task's goal '", goal.metric, "' is not one of its metrics");
    if (progress_.best_epoch == 0) return true;
    const auto rank = [&](const EpochRecord& of) {  // The loss breaks a tie.
      return std::pair(goal.maximize ? -of.values.at(key) : of.values.at(key),
                       of.values.at("val_loss"));
    };
    return rank(epoch) < rank(progress_.history.at(progress_.best_epoch - 1));
  }

  /// The files are written while the next epoch runs.
  void save(bool is_best) {
    if (saving_.valid()) saving_.get();
    saving_ = std::async(
        std::launch::async,
        [this, is_best, checkpoint = Checkpoint(job_, stepper_, progress_), so_far = record()] {
          checkpoint.write(folder_, is_best);
          notify(&Observer::after_epoch, so_far);
        });
  }

  [[noreturn]] void stop() {
    if (progress_.trained > 0) mean_loss();
    save(false);
    saving_.get();
    throw Error("stopped in epoch ", finished() + 1, ", and saved to ", folder_.path().string(),
                ". Add --resume to go on.");
  }

  RunRecord record() const {
    RunRecord so_far;
    so_far.folder = folder_.path();
    so_far.config = job_.config;
    so_far.device = describe(job_.device, job_.execution.type);
    so_far.history = progress_.history;
    so_far.best_epoch = progress_.best_epoch;
    so_far.classes = job_.info.classes;
    return so_far;
  }

  static void notify(std::function<void(const RunRecord&)> Observer::* event,
                     const RunRecord& run) {
    for (const Observer& observer : observers()) {
      if (observer.*event) (observer.*event)(run);
    }
  }

  const TrainOptions& options_;
  Job job_;
  const TrainConfig& config_;
  RunFolder folder_;
  Loader train_;
  Loader val_;
  Stepper stepper_;
  Progress progress_;
  std::future<void> saving_;  // Last, so that the write ends before anything else does.
};

}  // namespace

RunRecord train(const Config& config, const TrainOptions& options) {
  try {
    return Run(config, options).run();
  } catch (const c10::OutOfMemoryError&) {
    throw Error("the GPU ran out of memory. Lower train.batch_size (now ", config.train.batch_size,
                "; train.accumulate makes up for it), data.size or data.cache_mb.");
  }
}

}  // namespace kindling
