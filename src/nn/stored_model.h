// A model file, loaded for inference.
#pragma once

#include <kindling/config/config.h>
#include <kindling/nn/model.h>
#include <kindling/nn/model_info.h>

#include <c10/core/Stream.h>

#include <algorithm>
#include <bit>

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

}  // namespace kindling
