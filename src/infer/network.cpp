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
      graph_(graph && device.is_cuda() && model_.capturable),
      replay_(graph_) {
  model_.module->eval();
}

int64_t Network::padded(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

at::Tensor Network::inputs(int64_t count) {
  at::Tensor& buffer = inputs_[padded(count)];
  if (!buffer.defined()) {
    buffer = empty_inputs(padded(count), preprocessing_, at::device(device_).dtype(execution_.type))
                 .zero_();
  }
  return buffer.narrow(0, 0, count);
}

at::Tensor Network::run(int64_t count) {
  at::Tensor& outputs = outputs_[padded(count)];
  replay_.run(padded(count), [&] {
    execution_.folded = &folded_;
    const c10::NoGradGuard no_grad;
    const ExecutionScope scope(device_, execution_);
    outputs = model_.forward(inputs(graph_ ? padded(count) : count));
  });
  return outputs.narrow(0, 0, count);
}

}  // namespace kindling
