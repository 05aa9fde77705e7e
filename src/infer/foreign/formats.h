// The formats in which Python saves a model with its code. Opening one runs that code.
#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>

namespace kindling::foreign {

using Forward = std::function<at::Tensor(const at::Tensor&)>;

Forward open_aoti(const std::filesystem::path& file, at::Device device);
Forward open_torchscript(const std::filesystem::path& file, at::Device device);

}  // namespace kindling::foreign
