// Data sets, by name.
#pragma once

#include <kindling/config/config.h>
#include <kindling/nn/model_info.h>

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace kindling {

/// One sample or, with a first dimension more, a batch of them.
struct Batch {
  at::Tensor inputs;
  at::Tensor targets;
};

class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;

  /// One sample, on the CPU, in the same shapes as every other. Many threads call this at once.
  /// Throw Error for a damaged sample: training then skips and counts it.
  virtual Batch get(int64_t index) const = 0;

  /// All samples at once, where they are in memory already.
  virtual std::optional<Batch> all() const { return std::nullopt; }

  /// Turns stored samples, now on the device, into what the model and the task get. This is the
  /// place for random augmentation.
  virtual Batch prepare(Batch batch) const { return batch; }

  /// What messages call the sample.
  virtual std::string source(int64_t index) const { return "sample " + std::to_string(index); }

  /// True promises that `get` always gives the same for an index, so it is kept on the device.
  virtual bool cacheable() const { return false; }

  /// True promises that `prepare` does the same on the host each time, as for a model.
  virtual bool capturable() const { return false; }
};

struct Data {
  std::shared_ptr<const Dataset> train;
  std::shared_ptr<const Dataset> val;
  int64_t outputs = 0;                    ///< How many the model needs.
  std::vector<std::string> classes = {};  ///< Their names, for a classifier.
  Preprocessing preprocessing = {};       ///< How an image becomes an input. Stored with the model.
};

struct DataSpec {
  const Config& config;
  std::optional<Preprocessing> preprocessing;  ///< What the model was trained with, if it was.
};

/// For use at namespace scope: `const bool registered = kindling::register_data("mine", make);`
bool register_data(const std::string& name, std::function<Data(const DataSpec&)> make);

Data make_data(const DataSpec& spec);

}  // namespace kindling
