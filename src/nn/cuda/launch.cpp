// Loads and launches compiled kernels. The driver is reached through the CUDA runtime, so the
// program also starts on a machine that has none.
#include <kindling/nn/kernel.h>

#include <kindling/config/error.h>
#include <kindling/nn/cuda/compile.h>
#include <kindling/nn/gpu.h>

#include <c10/cuda/CUDAStream.h>
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <map>
#include <mutex>

namespace kindling {
namespace {

template <typename Function>
Function* driver(const char* name) {
  void* address = nullptr;
  C10_CUDA_CHECK(
      cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr));
  if (address == nullptr) throw Error("the NVIDIA driver lacks ", name);
  return reinterpret_cast<Function*>(address);
}

void check(CUresult result, const std::string& kernel) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = "unknown error";
  driver<decltype(cuGetErrorString)>("cuGetErrorString")(result, &reason);
  throw Error("CUDA error in kernel ", kernel, ": ", reason);
}

CUfunction load(const std::string& file, const std::string& name, c10::DeviceIndex device) {
  static std::mutex mutex;
  static std::map<std::tuple<std::string, std::string, c10::DeviceIndex>, CUfunction> loaded;
  const std::scoped_lock lock(mutex);
  CUfunction& function = loaded[{file, name, device}];
  if (function == nullptr) {
    const auto cubin = cuda::compile_cached(file, name, gpu::properties(device).capability);
    CUmodule module = nullptr;
    check(driver<decltype(cuModuleLoadData)>("cuModuleLoadData")(&module, cubin.code.data()), name);
    check(driver<decltype(cuModuleGetFunction)>("cuModuleGetFunction")(&function, module,
                                                                       cubin.symbol.c_str()),
          name);
  }
  return function;
}

/// A graph can hold an early launch from CUDA 12.3 on.
bool can_launch_early(c10::DeviceIndex device) {
  static const int version = [] {
    int found = 0;
    C10_CUDA_CHECK(cudaDriverGetVersion(&found));
    return found;
  }();
  return version >= 12030 && gpu::properties(device).capability >= 90;
}

}  // namespace

void launch_kernel(const std::string& file, const std::string& name, const Launch& shape,
                   void** arguments) {
  if (shape.blocks[0] == 0 || shape.blocks[1] == 0) return;
  static const auto start = driver<decltype(cuLaunchKernelEx)>("cuLaunchKernelEx");
  const auto stream = c10::cuda::getCurrentCUDAStream();
  C10_CUDA_CHECK(cudaSetDevice(stream.device_index()));  // Gives a new thread its context.

  CUlaunchAttribute early{};
  early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{
      .gridDimX = static_cast<unsigned>(shape.blocks[0]),
      .gridDimY = static_cast<unsigned>(shape.blocks[1]),
      .gridDimZ = 1,
      .blockDimX = static_cast<unsigned>(shape.threads[0]),
      .blockDimY = static_cast<unsigned>(shape.threads[1]),
      .blockDimZ = 1,
      .sharedMemBytes = static_cast<unsigned>(shape.shared_bytes),
      .hStream = stream.stream(),
      .attrs = &early,
      .numAttrs = shape.early && can_launch_early(stream.device_index()) ? 1U : 0U};
  CUfunction function = load(file, name, stream.device_index());
  if (shape.shared_bytes > 0) {
    static const auto set = driver<decltype(cuFuncSetAttribute)>("cuFuncSetAttribute");
    check(set(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              static_cast<int>(shape.shared_bytes)),
          name);
  }
  check(start(&config, function, arguments, nullptr), name);
}

}  // namespace kindling
