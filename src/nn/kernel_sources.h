// The text of the .cu and .cuh files that CMake's kindling_embed_kernels() put in the program.
#pragma once

#include <map>
#include <string>

namespace kindling {

/// By file name, which is also how they include each other.
inline std::map<std::string, const char*>& kernel_sources() {
  static std::map<std::string, const char*> all;
  return all;
}

}  // namespace kindling
