// Tensors to and from model files.
#pragma once

#include <kindling/nn/safetensors.h>

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace torch::nn {
class Module;
}

namespace kindling {

using Tensors = std::map<std::string, at::Tensor>;
using Metadata = std::map<std::string, std::string>;

/// Starts the names of a checkpoint's tensors that are not the model's.
constexpr std::string_view kTrainingPrefix = "training/";

/// The module's own parameters and buffers, under the names of Python's state_dict().
Tensors state_of(const torch::nn::Module& module);

/// The parameters of the last layer that has `outputs` rows. Throws Error if there is none.
Tensors head_of(const torch::nn::Module& module, int64_t outputs);

/// Copies, on the CPU, that later steps leave alone.
Tensors snapshot(const Tensors& tensors);

void write_tensors(const std::filesystem::path& path, const Tensors& tensors,
                   const Metadata& metadata);

/// Copies of a file's tensors: the model's, or those of training with the prefix taken off.
Tensors model_tensors(const Safetensors& file);
Tensors training_tensors(const Safetensors& file);

/// Overwrites each of `targets` with its namesake. If any is missing, extra or of another shape, it
/// changes nothing and throws an Error that lists them under the name `origin`.
void assign(const Tensors& targets, const Tensors& sources, const std::string& origin);

}  // namespace kindling
