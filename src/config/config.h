// A training job, as read from YAML. docs/configuration.md describes each key.
#pragma once

#include <kindling/config/options.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace kindling {

/// The largest side of a model's input, in pixels.
inline constexpr int64_t max_input_side = 4096;

enum class Precision : uint8_t { automatic, fp32, bf16, fp16 };
enum class OptimizerKind : uint8_t { sgd, adamw };
enum class Decay : uint8_t { linear, cosine, none };

struct ModelConfig {
  std::string name = "convnet";
  std::string weights;           ///< A file, a run folder or hf:OWNER/NAME to start from.
  bool freeze_backbone = false;  ///< Train the last layer alone.
  Options options;
};

struct DataConfig {
  std::string name = "folder";
  std::filesystem::path root;
  int64_t size = 0;             ///< Side of the model's input. 0: the weights' or the set's own.
  double val_share = 0.2;       ///< Held out where the set has no validation part.
  double max_bad_share = 0.05;  ///< More unreadable files than this stop the run.
  int64_t cache_mb = -1;        ///< For decoded samples. -1 (`auto`): a share of free memory.
  Options options;
};

struct AugmentConfig {
  bool flip = false;    ///< Mirror left to right, half of the time.
  int64_t shift = 0;    ///< Move by up to this many pixels.
  double min_area = 1;  ///< Crop to a random share of the area, from this to 1.
};

struct TaskConfig {
  std::string name = "classification";
  Options options;
};

struct TrainConfig {
  int64_t epochs = 10;
  int64_t batch_size = 64;
  OptimizerKind optimizer = OptimizerKind::sgd;
  double lr = 0.05;
  double momentum = 0.9;
  double weight_decay = 5e-4;
  double warmup = 0.1;        ///< Share of the steps in which the rate rises to `lr`.
  double warmup_start = 0.1;  ///< Share of `lr` at the first step.
  Decay decay = Decay::cosine;
  Precision precision = Precision::automatic;
  int64_t accumulate = 1;   ///< Batches to an optimiser step.
  double clip = 0;          ///< Largest gradient norm. 0: no clipping.
  int64_t patience = 0;     ///< Stop after this many epochs without a new best. 0: never.
  int64_t max_batches = 0;  ///< Batches an epoch, for a quick run. 0: all.
  bool deterministic = false;
  bool graph = true;  ///< Replay the step as a CUDA graph, where model, data and task allow it.
  bool fused = true;  ///< Use Kindling's kernels, where they apply.
};

struct Config {
  std::string name = "run";  ///< Names the run folder. By default the config file's stem.
  std::string device = "auto";
  int64_t seed = 0;
  ModelConfig model;
  DataConfig data;
  AugmentConfig augment;
  TaskConfig task;
  TrainConfig train;
};

/// Reads `file`, then applies `key=value` overrides. Throws UsageError.
Config load_config(const std::filesystem::path& file,
                   const std::vector<std::string>& overrides = {});

/// Throws UsageError for a value out of range, in a config that was built in code.
void validate(const Config& config);

/// Every key with its value. `load_config` reads it back alike from any folder.
std::string to_yaml(const Config& config);

/// The name of each key above, as `section.key`.
std::vector<std::string> config_keys();

/// `auto`, `fp32`, `bf16` or `fp16`. Throws UsageError.
Precision parse_precision(const std::string& name);
std::string to_string(Precision precision);

/// " Did you mean 'x'?" for the nearest of `known`, or nothing when none is near.
std::string did_you_mean(const std::string& word, const std::vector<std::string>& known);

}  // namespace kindling
