// A model file, loaded for inference.
#pragma once

#include <kindling/config/config.h>
#include <kindling/nn/foreign_options.h>
#include <kindling/nn/model.h>
#include <kindling/nn/model_info.h>

#include <c10/core/Stream.h>

#include <algorithm>
#include <bit>
#include <optional>

namespace kindling {

struct StoredModel {
  ModelInfo info;
  Model model;  ///< In evaluation mode, on the stream's device.
  c10::Stream stream;
  at::ScalarType type;

  at::Device device() const { return stream.device(); }

  /// Enough images at once to keep the device busy, and few enough for a small one.
  int64_t batch_size() const {
    const int64_t pixels = int64_t{224} * 224 * (device().is_cuda() ? 64 : 8);
    const int64_t images = pixels / (info.preprocessing.size * info.preprocessing.size);
    return static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(images, 1, 512)));
  }
};

/// `name` is a run folder, a .safetensors file or hf:OWNER/NAME.
StoredModel load_model(const std::string& name, const std::string& device, Precision precision);

/// The same, but `name` may also be a file that was made in Python.
StoredModel load_model(const std::string& name, const std::string& device, Precision precision,
                       const ForeignOptions& foreign);

/// Returns nothing for a file that is not of its kind.
using ForeignLoader = std::optional<StoredModel> (*)(const std::filesystem::path& file,
                                                     const std::string& device, Precision precision,
                                                     const ForeignOptions& foreign);
bool add_foreign_loader(ForeignLoader load);

}  // namespace kindling
