// Times a config's training step and inference.
#pragma once

#include <kindling/config/config.h>

#include <functional>
#include <map>
#include <string>

namespace kindling::cli {

/// Milliseconds a call, over several rounds of calls.
struct Timing {
  double median = 0;
  double min = 0;
  double max = 0;
};

struct BenchResult {
  std::string device;
  std::map<std::string, Timing> timings;
  double train_memory_mb =
      0;  ///< The most that training's tensors held on a GPU, samples included.
};

/// `train_step` is the trainer's own, from gathering and augmenting the batch to the update.
/// `infer_one` and `infer_batch` go from normalised inputs to logits, and wait for each call.
BenchResult bench(const Config& config, const std::function<void(const std::string&)>& say);

}  // namespace kindling::cli
