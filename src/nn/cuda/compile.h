// Embedded CUDA source to machine code, by NVRTC. Needs no GPU.
#pragma once

#include <string>

namespace kindling::cuda {

struct Cubin {
  std::string symbol;  ///< The kernel's mangled name.
  std::string code;
};

/// Compiles kernel `name` of `file` for a compute capability such as 90. Throws Error with the log.
Cubin compile(const std::string& file, const std::string& name, int capability);

/// As `compile`, through the per-user cache.
Cubin compile_cached(const std::string& file, const std::string& name, int capability);

}  // namespace kindling::cuda
