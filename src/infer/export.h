// Writes a stored model in another program's format.
//
//     kindling::export_model("runs/finetune", "onnx", "model.onnx");
#pragma once

#include <kindling/config/registry.h>

#include <filesystem>
#include <string>

namespace kindling {

using Exporters = Registry<void (*)(const std::string& model, const std::filesystem::path& file)>;

/// `model` is a run folder, a .safetensors file or hf:OWNER/NAME. If the format cannot express it,
/// this throws an Error that says why, and writes nothing.
inline void export_model(const std::string& model, const std::string& format,
                         const std::filesystem::path& file) {
  if (file.extension() == ".safetensors") {
    throw UsageError(file.string(), " is a name for a model file: end it in .", format);
  }
  Exporters::find("export format", format)(model, file);
}

}  // namespace kindling
