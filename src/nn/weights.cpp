// Copies tensors between modules and safetensors files.
#include <kindling/nn/weights.h>

#include <kindling/config/error.h>

#include <torch/nn/module.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace kindling {
namespace {

using Type = std::pair<std::string_view, at::ScalarType>;
constexpr std::array<Type, 10> kTypes{{{"F32", at::kFloat},
                                       {"F64", at::kDouble},
                                       {"F16", at::kHalf},
                                       {"BF16", at::kBFloat16},
                                       {"I64", at::kLong},
                                       {"I32", at::kInt},
                                       {"I16", at::kShort},
                                       {"I8", at::kChar},
                                       {"U8", at::kByte},
                                       {"BOOL", at::kBool}}};

Tensors read_part(const Safetensors& file, bool training) {
  Tensors tensors;
  for (const auto& [name, stored] : file.tensors) {
    if (name.starts_with(kTrainingPrefix) != training) continue;
    const auto* type = std::ranges::find(kTypes, stored.dtype, &Type::first);
    if (type == kTypes.end())
      throw Error("tensor ", name, " has the unsupported type ", stored.dtype);
    const at::Tensor tensor = at::empty(stored.shape, type->second);
    if (tensor.numel() > 0) std::memcpy(tensor.data_ptr(), stored.bytes.data(), tensor.nbytes());
    tensors[name.substr(training ? kTrainingPrefix.size() : 0)] = tensor;
  }
  return tensors;
}

std::string listed(const char* heading, std::vector<std::string> names) {
  constexpr size_t kShown = 12;
  const size_t count = names.size();
  if (count == 0) return "";
  names.resize(std::min(count, kShown));
  return text("\n  ", heading, " (", count, "): ", joined(names), count > kShown ? ", ..." : "");
}

}  // namespace

Tensors state_of(const torch::nn::Module& module) {
  Tensors state;
  for (const auto& item : module.named_parameters()) state[item.key()] = item.value();
  for (const auto& item : module.named_buffers()) state[item.key()] = item.value();
  return state;
}

Tensors head_of(const torch::nn::Module& module, int64_t outputs) {
  const auto layer = [](const std::string& name) { return name.substr(0, name.rfind('.') + 1); };
  const auto parameters = module.named_parameters();
  std::optional<std::string> last;
  for (const auto& item : parameters) {
    if (item->dim() > 1 && item->size(0) == outputs) last = layer(item.key());
  }
  if (!last) throw Error("the model has no last layer with ", outputs, " outputs");
  Tensors head;
  for (const auto& item : parameters) {
    if (layer(item.key()) == *last) head[item.key()] = item.value();
  }
  return head;
}

Tensors snapshot(const Tensors& tensors) {
  Tensors copies;
  for (const auto& [name, tensor] : tensors) {
    copies[name] = tensor.detach().to(at::Device(at::kCPU), tensor.scalar_type(), false, true);
  }
  return copies;
}

void write_tensors(const std::filesystem::path& path, const Tensors& tensors,
                   const Metadata& metadata) {
  Safetensors file;
  file.metadata = metadata;
  std::vector<at::Tensor> dense;
  for (const auto& [name, tensor] : tensors) {
    const auto* type = std::ranges::find(kTypes, tensor.scalar_type(), &Type::second);
    if (type == kTypes.end()) throw Error("cannot save ", name, ", of type ", tensor.scalar_type());
    dense.push_back(tensor.detach().cpu().contiguous());
    file.tensors[name] = {
        .dtype = std::string(type->first),
        .shape = tensor.sizes().vec(),
        .bytes = {static_cast<const char*>(dense.back().data_ptr()), tensor.nbytes()}};
  }
  write_safetensors(path, file);
}

Tensors model_tensors(const Safetensors& file) { return read_part(file, false); }
Tensors training_tensors(const Safetensors& file) { return read_part(file, true); }

void assign(const Tensors& targets, const Tensors& sources, const std::string& origin) {
  std::vector<std::string> missing;
  std::vector<std::string> extra;
  std::vector<std::string> misshapen;
  for (const auto& [name, target] : targets) {
    const auto source = sources.find(name);
    if (source == sources.end()) {
      // torchvision's older weights lack this counter, and nothing computes with it.
      if (!name.ends_with("num_batches_tracked")) missing.push_back(name);
    } else if (source->second.sizes() != target.sizes()) {
      misshapen.push_back(text(name, " is ", source->second.sizes(), ", not ", target.sizes()));
    }
  }
  for (const auto& source : sources) {
    if (!targets.contains(source.first)) extra.push_back(source.first);
  }
  const std::string faults =
      listed("missing", missing) + listed("extra", extra) + listed("misshapen", misshapen);
  if (!faults.empty()) throw Error("the tensors in ", origin, " do not fit the model:", faults);
  for (const auto& [name, source] : sources) targets.at(name).detach().copy_(source);
}

}  // namespace kindling
