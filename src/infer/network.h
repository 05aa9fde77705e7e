// A model's forward pass for inference, as a CUDA graph if the model allows it.
#pragma once

#include <kindling/nn/execution.h>
#include <kindling/nn/gpu.h>
#include <kindling/nn/model.h>
#include <kindling/nn/model_info.h>

#include <map>

namespace kindling {

/// For one thread at a time, on one stream. The model's weights must not change any more.
class Network {
 public:
  Network(Model model, Preprocessing preprocessing, at::Device device, Execution execution,
          bool graph = true);

  /// Where to write the next `count` inputs.
  at::Tensor inputs(int64_t count);

  /// Queues the pass over `inputs(count)`. The outputs are valid until the next run.
  at::Tensor run(int64_t count);

 private:
  struct Pass {
    at::Tensor inputs, outputs;
    std::unique_ptr<gpu::Graph> graph;
  };

  /// Graphs exist for powers of two alone, so a few serve every count.
  static int64_t padded(int64_t count);

  Model model_;
  Preprocessing preprocessing_;
  at::Device device_;
  Execution execution_;
  bool graph_;
  FoldCache folded_;
  std::map<int64_t, Pass> passes_;
  gpu::Graph* newest_ = nullptr;
};

}  // namespace kindling
