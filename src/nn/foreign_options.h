// What the user adds to a model file that was made in Python. docs/interop.md has the details.
#pragma once

#include <filesystem>

namespace kindling {

struct ForeignOptions {
  /// AOTInductor and TorchScript files contain code, which runs with this program's rights.
  bool trust_code = false;
  /// A YAML file with the classes and the preprocessing, which such a file lacks.
  std::filesystem::path describe = {};
};

}  // namespace kindling
