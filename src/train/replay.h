// Runs the same work again and again, as a CUDA graph where that is allowed.
#pragma once

#include <kindling/nn/gpu.h>

#include <functional>
#include <map>
#include <memory>

namespace kindling {

/// The first run of each batch size is eager: it compiles, tunes and allocates what the graph
/// needs. The second is captured. Every run is a real one, so no warm-up has to be undone.
///
/// A replay repeats the GPU's work at the same addresses, and none of the host's: whatever changes
/// between runs must be in tensors that are written in place.
class Replay {
 public:
  explicit Replay(bool enabled) : enabled_(enabled) {}

  void run(int64_t batch_size, const std::function<void()>& work) {
    if (!enabled_) return work();
    const auto [entry, is_new] = graphs_.try_emplace(batch_size);
    if (is_new) {
      // An eager run cannot use the graphs' memory, and there may not be room for both.
      for (auto& other : graphs_) other.second.reset();
      newest_ = nullptr;
      return work();
    }
    if (!entry->second) {
      entry->second = gpu::capture(work, newest_);
      newest_ = entry->second.get();
    }
    entry->second->replay();
  }

 private:
  bool enabled_;
  std::map<int64_t, std::unique_ptr<gpu::Graph>> graphs_;
  gpu::Graph* newest_ = nullptr;
};

}  // namespace kindling
