// Stands in for cuda/ where LibTorch has no CUDA. With no GPU counted, no `absent` is reached.
#include <kindling/config/error.h>
#include <kindling/nn/cuda/compile.h>
#include <kindling/nn/cuda/fused.h>
#include <kindling/nn/gpu.h>
#include <kindling/nn/kernel.h>

namespace kindling {
namespace {

[[noreturn]] void absent() { throw Error("this LibTorch was built without CUDA"); }

}  // namespace

// NOLINTBEGIN(readability-named-parameter, performance-unnecessary-value-param)
bool gpu::compiled_in() { return false; }
int gpu::count() { return 0; }
void gpu::release_cache() { absent(); }
const gpu::Properties& gpu::properties(c10::DeviceIndex) { absent(); }
int64_t gpu::free_memory(c10::DeviceIndex) { absent(); }
int64_t gpu::take_peak_memory(c10::DeviceIndex) { absent(); }
c10::Stream gpu::new_stream(c10::DeviceIndex) { absent(); }
void gpu::load_libraries(c10::DeviceIndex) { absent(); }
bool gpu::can_access_peer(c10::DeviceIndex, c10::DeviceIndex) { absent(); }
void gpu::all_reduce(std::vector<at::Tensor>&) { absent(); }
std::unique_ptr<gpu::Graph> gpu::capture(const std::function<void()>&, Graph*) { absent(); }

cuda::Cubin cuda::compile(const std::string&, const std::string&, int) { absent(); }
cuda::Cubin cuda::compile_cached(const std::string&, const std::string&, int) { absent(); }
void launch_kernel(const std::string&, const std::string&, const Launch&, void**) { absent(); }

at::Tensor cuda::conv_norm_training(const at::Tensor&, const at::Tensor&, Geometry,
                                    const NormState&, const Epilogue&) {
  absent();
}
at::Tensor cuda::conv_norm_inference(const at::Tensor&, Folded&, Geometry, Epilogue) { absent(); }
// NOLINTEND(readability-named-parameter, performance-unnecessary-value-param)

}  // namespace kindling
