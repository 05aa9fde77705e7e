#include <kindling/infer/network.h>

#include <kindling/data/transform.h>

#include <bit>

namespace kindling {

Network::Network(Model model, Preprocessing preprocessing, at::Device device, Execution execution,
                 bool graph)
    : model_(std::move(model)),
      preprocessing_(std::move(preprocessing)),
      device_(device),
      execution_(execution),
      graph_(graph && device.is_cuda() && model_.capturable) {
  model_.module->eval();
}

int64_t Network::padded(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

at::Tensor Network::inputs(int64_t count) {
  Pass& pass = passes_[padded(count)];
  if (!pass.inputs.defined()) {
    const auto options = at::device(device_).dtype(execution_.type);
    pass.inputs = empty_inputs(padded(count), preprocessing_, options).zero_();
  }
  return pass.inputs.narrow(0, 0, count);
}

at::Tensor Network::run(int64_t count) {
  Pass& pass = passes_[padded(count)];
  const auto work = [&] {
    execution_.folded = &folded_;
    const c10::NoGradGuard no_grad;
    const ExecutionScope scope(device_, execution_);
    pass.outputs = model_.forward(inputs(graph_ ? padded(count) : count));
  };
  if (!pass.graph) work();  // Also sets up, on this thread, all that a capture cannot.
  if (!pass.graph && graph_) {
    pass.graph = gpu::capture(work, newest_);
    newest_ = pass.graph.get();
  }
  if (pass.graph) pass.graph->replay();
  return pass.outputs.narrow(0, 0, count);
}

}  // namespace kindling
