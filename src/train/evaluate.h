// Scores a stored model on labelled data.
#pragma once

#include <kindling/config/config.h>
#include <kindling/nn/foreign_options.h>

#include <filesystem>
#include <map>
#include <string>

namespace kindling {

struct Evaluation {
  std::map<std::string, double> metrics;  ///< `loss`, and the task's own, such as `accuracy`.
  int64_t samples = 0;
  std::map<std::string, std::string> skipped;  ///< Unreadable samples, and why.
  std::string device;
};

/// `data` is a folder of class folders, or a config, whose validation part is used. Classes are
/// matched to the model's by name.
Evaluation evaluate(const std::string& model, const std::filesystem::path& data,
                    const std::string& device = "auto", Precision precision = Precision::automatic,
                    const ForeignOptions& foreign = {});

}  // namespace kindling
