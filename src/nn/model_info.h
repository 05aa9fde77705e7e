// What a model file says about itself. docs/model-files.md describes the format.
#pragma once

#include <kindling/config/options.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kindling {

/// How an image becomes the model's input.
struct Preprocessing {
  int64_t size = 224;
  int64_t channels = 3;
  double crop = 1;  ///< The short side is resized to floor(size / crop), then the centre is cut.
  bool bicubic = false;
  std::vector<double> mean = {}, std = {};  ///< For each channel, of RGB values from 0 to 1.
};

struct ModelInfo {
  std::string architecture;
  Options options = {};
  std::string task = "classification";
  Options task_options = {};
  int64_t outputs = 0;
  std::vector<std::string> classes = {};  ///< One for each output, or none.
  Preprocessing preprocessing = {};
};

/// Throws Error for values that no model has.
void validate(const ModelInfo& info);

/// Throws Error for what `from_metadata` would refuse, and for names that are not UTF-8.
std::map<std::string, std::string> to_metadata(const ModelInfo& info);

/// Nothing for a file that Kindling did not write. Throws Error for a newer or damaged one.
std::optional<ModelInfo> from_metadata(const std::map<std::string, std::string>& metadata);

}  // namespace kindling
