// What Kindling asks of CUDA itself. A LibTorch without CUDA gets no_cuda.cpp instead of cuda/.
#pragma once

#include <c10/core/Device.h>
#include <c10/core/Stream.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace at {
class Tensor;
}

namespace kindling::gpu {

struct Properties {
  std::string name;
  int capability = 0;  ///< 90 for 9.0.
  int multiprocessors = 0;
  int64_t memory = 0;
};

bool compiled_in();

/// The GPUs that LibTorch can use. 0 also where the driver is broken.
int count();
const Properties& properties(c10::DeviceIndex device);
int64_t free_memory(c10::DeviceIndex device);
/// Returns to the driver the memory that LibTorch holds but does not use.
void release_cache();
/// The most memory that tensors have held since the last call.
int64_t take_peak_memory(c10::DeviceIndex device);

/// A stream of LibTorch's pool.
c10::Stream new_stream(c10::DeviceIndex device);

/// Creates the context and loads cuDNN, which the first step would otherwise wait for.
void load_libraries(c10::DeviceIndex device);

bool can_access_peer(c10::DeviceIndex device, c10::DeviceIndex peer);

/// Sums the tensors, one on each GPU, in place through NCCL.
void all_reduce(std::vector<at::Tensor>& tensors);

/// GPU work, recorded once and replayed as a whole.
class Graph {
 public:
  virtual ~Graph() = default;
  virtual void replay() = 0;
};

/// Records what `work` queues on the current stream, without running it. The graph shares its
/// scratch memory with `sibling`, if there is one; the two must then never run at once.
std::unique_ptr<Graph> capture(const std::function<void()>& work, Graph* sibling);

}  // namespace kindling::gpu
