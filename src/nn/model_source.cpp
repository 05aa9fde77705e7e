// Finds a model by what a user calls it.
#include <kindling/nn/model_source.h>

#include <kindling/config/files.h>

namespace kindling {
namespace {

auto& prefixes() {
  static std::map<std::string, std::function<ModelSource(const std::string&)>> all;
  return all;
}

}  // namespace

bool add_model_prefix(const std::string& prefix,
                      std::function<ModelSource(const std::string&)> open) {
  return prefixes().emplace(prefix, std::move(open)).second;
}

ModelSource open_model(const std::string& name) {
  for (const auto& [prefix, open] : prefixes()) {
    if (name.starts_with(prefix)) return open(name.substr(prefix.size()));
  }
  std::filesystem::path file = name;
  if (std::error_code missing; std::filesystem::is_directory(file, missing)) {
    file /= "best.safetensors";
  }
  ModelSource source = {file, read_safetensors(file), std::nullopt};
  try {
    source.info = from_metadata(source.content.metadata);
  } catch (const Error& error) {
    throw FileError("read", file, error.what());
  }
  return source;
}

}  // namespace kindling
