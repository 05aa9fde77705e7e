// An owning handle for a descriptor of cuDNN's graph API.
#pragma once

#include <kindling/config/error.h>

#include <cudnn.h>

#include <memory>
#include <vector>

namespace kindling::cuda {

inline void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) throw Error("cuDNN error: ", cudnnGetErrorString(status));
}

template <typename T>
constexpr cudnnBackendAttributeType_t attribute_type() {
  if (std::is_same_v<T, int64_t>) return CUDNN_TYPE_INT64;
  if (std::is_same_v<T, bool>) return CUDNN_TYPE_BOOLEAN;
  if (std::is_same_v<T, float>) return CUDNN_TYPE_FLOAT;
  if (std::is_same_v<T, cudnnHandle_t>) return CUDNN_TYPE_HANDLE;
  if (std::is_same_v<T, cudnnDataType_t>) return CUDNN_TYPE_DATA_TYPE;
  if (std::is_same_v<T, cudnnConvolutionMode_t>) return CUDNN_TYPE_CONVOLUTION_MODE;
  if (std::is_same_v<T, cudnnPointwiseMode_t>) return CUDNN_TYPE_POINTWISE_MODE;
  if (std::is_same_v<T, cudnnNanPropagation_t>) return CUDNN_TYPE_NAN_PROPOGATION;
  if (std::is_same_v<T, cudnnBackendHeurMode_t>) return CUDNN_TYPE_HEUR_MODE;
  if (std::is_same_v<T, cudnnBackendKnobType_t>) return CUDNN_TYPE_KNOB_TYPE;
  if (std::is_same_v<T, cudnnBackendNumericalNote_t>) return CUDNN_TYPE_NUMERICAL_NOTE;
  if (std::is_same_v<T, cudnnBackendBehaviorNote_t>) return CUDNN_TYPE_BEHAVIOR_NOTE;
  return CUDNN_TYPE_VOID_PTR;
}

class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t created = nullptr;
    check(cudnnBackendCreateDescriptor(type, &created));
    raw_.reset(created, cudnnBackendDestroyDescriptor);
  }

  cudnnBackendDescriptor_t raw() const { return raw_.get(); }

  template <typename T>
  Descriptor& set(Name name, const T& value) {
    return store(name, attribute_type<T>(), 1, &value);
  }
  template <typename T>
  Descriptor& set(Name name, const std::vector<T>& values) {
    return store(name, attribute_type<T>(), values.size(), values.data());
  }
  Descriptor& set(Name name, const Descriptor& part) { return set(name, std::vector{part}); }
  Descriptor& set(Name name, const std::vector<Descriptor>& parts) {
    parts_.insert(parts_.end(), parts.begin(), parts.end());
    return store(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, parts.size(), raws(parts).data());
  }

  /// False where cuDNN does not support what was set.
  bool supported() const { return cudnnBackendFinalize(raw()) == CUDNN_STATUS_SUCCESS; }
  Descriptor& finalize() {
    check(cudnnBackendFinalize(raw()));
    return *this;
  }

  template <typename T>
  std::vector<T> get(Name name, int64_t at_most = 1) const {
    std::vector<T> values(at_most);
    values.resize(fetch(name, attribute_type<T>(), at_most, values.data()));
    return values;
  }
  std::vector<Descriptor> get(Name name, cudnnBackendDescriptorType_t type, int64_t at_most) const {
    std::vector<Descriptor> parts;
    parts.reserve(at_most);
    for (int64_t i = 0; i < at_most; ++i) parts.emplace_back(type);
    const auto found = fetch(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, at_most, raws(parts).data());
    parts.erase(parts.begin() + found, parts.end());
    return parts;
  }

 private:
  static std::vector<cudnnBackendDescriptor_t> raws(const std::vector<Descriptor>& parts) {
    std::vector<cudnnBackendDescriptor_t> all;
    all.reserve(parts.size());
    for (const Descriptor& part : parts) all.push_back(part.raw());
    return all;
  }

  Descriptor& store(Name name, cudnnBackendAttributeType_t type, size_t count, const void* values) {
    check(cudnnBackendSetAttribute(raw(), name, type, static_cast<int64_t>(count), values));
    return *this;
  }

  int64_t fetch(Name name, cudnnBackendAttributeType_t type, int64_t at_most, void* values) const {
    int64_t found = 0;
    check(cudnnBackendGetAttribute(raw(), name, type, at_most, &found, values));
    return std::min(found, at_most);
  }

  std::vector<Descriptor> parts_;  // cuDNN may keep pointers to these.
  std::shared_ptr<void> raw_;
};

}  // namespace kindling::cuda
