// A model's description, to and from the metadata of its file.
#include <kindling/nn/model_info.h>

#include <kindling/config/config.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace kindling {
namespace {

using Json = nlohmann::json;

constexpr int64_t format_version = 1;
constexpr int64_t max_outputs = 1'000'000;

void require(bool holds, const std::string& what) {
  if (!holds) throw Error("the model's description is wrong: ", what);
}

}  // namespace

void validate(const ModelInfo& info) {
  const Preprocessing& input = info.preprocessing;
  const auto within = [](const char* name, double value, double min, double max) {
    require(value >= min && value <= max,
            text(name, " is ", value, ", outside ", exact(min), " to ", exact(max)));
  };
  require(!info.architecture.empty(), "it names no architecture");
  within("outputs", static_cast<double>(info.outputs), 1, max_outputs);
  require(info.classes.empty() || std::ssize(info.classes) == info.outputs,
          text(info.classes.size(), " class names for ", info.outputs, " outputs"));
  within("size", static_cast<double>(input.size), 0, max_input_side);
  within("channels", static_cast<double>(input.channels), 0, max_outputs);
  within("crop", input.crop, 0.25, 1);
  require(input.mean.size() == input.std.size() &&
              (input.mean.empty() || std::ssize(input.mean) == input.channels),
          "mean and std need a value for each channel");
  for (const double mean : input.mean) within("mean", mean, -1e6, 1e6);
  for (const double deviation : input.std) within("std", deviation, 1e-6, 1e6);
}

std::map<std::string, std::string> to_metadata(const ModelInfo& info) try {
  validate(info);
  const Preprocessing& input = info.preprocessing;
  const Json preprocessing = {{"size", input.size}, {"channels", input.channels},
                              {"crop", input.crop}, {"bicubic", input.bicubic},
                              {"mean", input.mean}, {"std", input.std}};
  return {{"kindling_format", text(format_version)},     {"architecture", info.architecture},
          {"options", info.options.to_yaml()},           {"task", info.task},
          {"task_options", info.task_options.to_yaml()}, {"outputs", text(info.outputs)},
          {"classes", Json(info.classes).dump()},        {"preprocessing", preprocessing.dump()}};
} catch (const Json::type_error&) {
  throw Error("class names must be UTF-8");
}

std::optional<ModelInfo> from_metadata(const std::map<std::string, std::string>& metadata) try {
  if (!metadata.contains("kindling_format")) return std::nullopt;
  const auto field = [&](const std::string& key) {
    require(metadata.contains(key), text("'", key, "' is missing"));
    return Setting{metadata.at(key), {}, key};
  };
  if (const auto version = field("kindling_format").integer(1, INT64_MAX);
      version > format_version) {
    throw Error("the model has format version ", version, ", and this program reads up to ",
                format_version, ": use a newer Kindling");
  }
  const Json input = Json::parse(field("preprocessing").value);
  const auto whole = [&](const char* key) {
    require(input.at(key).is_number_integer(), text(key, " is not a whole number"));
    return input.at(key).get<int64_t>();
  };
  ModelInfo info = {
      .architecture = field("architecture").value,
      .options = Options::from_yaml(field("options").value),
      .task = field("task").value,
      .task_options = Options::from_yaml(field("task_options").value),
      .outputs = field("outputs").integer(1, max_outputs),
      .classes = Json::parse(field("classes").value).get<std::vector<std::string>>(),
      .preprocessing = {whole("size"), whole("channels"), input.at("crop").get<double>(),
                        input.at("bicubic").get<bool>(),
                        input.at("mean").get<std::vector<double>>(),
                        input.at("std").get<std::vector<double>>()}};
  validate(info);
  return info;
} catch (const Json::exception& error) {
  throw Error("the model's description is wrong: ", error.what());
} catch (const UsageError& error) {
  throw Error("the model's description is wrong: ", error.what());
}

}  // namespace kindling
