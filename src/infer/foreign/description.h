// The file given with --describe: what a model that was made in Python does not say about itself.
#pragma once

#include <kindling/nn/model_info.h>

#include <filesystem>

namespace kindling::foreign {

struct Description {
  ModelInfo info;
  int64_t batch = 0;  ///< The only batch size that the model takes, or 0 if it takes any.
};

/// Every key but `batch` must be there: a wrong guess would only show as a lower accuracy.
/// Throws UsageError.
Description read_description(const std::filesystem::path& file);

/// A description for a user to start from.
constexpr const char* kExample =
    "  classes: [cat, dog]\n  size: 224\n  crop: 0.875\n  bicubic: false\n"
    "  mean: [0.485, 0.456, 0.406]\n  std: [0.229, 0.224, 0.225]";

}  // namespace kindling::foreign
