// What a run measured, as plain data, and the observers that write it out.
#pragma once

#include <kindling/config/config.h>

#include <opencv2/core/mat.hpp>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace kindling {

/// One line of metrics.jsonl.
struct EpochRecord {
  int64_t epoch = 0;                     ///< From 1.
  std::map<std::string, double> values;  ///< train_loss, val_loss, val_accuracy, lr, seconds...
};

struct Mistake {
  cv::Mat image;  ///< 8 bits; gray or BGR.
  std::string source;
  int64_t label = 0;
  int64_t predicted = 0;
  double probability = 0;
};

/// A finished run. The last four members are empty where the task or the data has no such thing.
struct RunRecord {
  std::filesystem::path folder;
  Config config;
  std::string device;
  std::vector<EpochRecord> history;
  int64_t best_epoch = 0;
  std::vector<std::string> classes;
  /// Counts by (label, predicted), at the best epoch. Cells of 0 are left out.
  std::map<std::pair<int64_t, int64_t>, int64_t> confusion;
  std::vector<Mistake> mistakes;   ///< The most confident first.
  std::vector<cv::Mat> augmented;  ///< Training images as the model saw them.
};

/// Writes a run's figures in some format. `after_epoch` gets the run so far, resumed epochs too.
struct Observer {
  std::function<void(const RunRecord&)> after_epoch = {};
  std::function<void(const RunRecord&)> after_run = {};
};

inline std::vector<Observer>& observers() {
  static std::vector<Observer> all;
  return all;
}

/// For use at namespace scope: `const bool added = add_observer({.after_run = write});`
inline bool add_observer(Observer observer) {
  observers().push_back(std::move(observer));
  return true;
}

}  // namespace kindling
