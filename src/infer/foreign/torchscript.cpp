// TorchScript files, from torch.jit.script or torch.jit.trace.
#include <kindling/config/error.h>
#include <kindling/infer/foreign/formats.h>

#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

namespace kindling::foreign {

Forward open_torchscript(const std::filesystem::path& file, at::Device device) {
  torch::jit::Module module = torch::jit::load(file.string(), device);
  module.eval();
  return [module](const at::Tensor& images) mutable {
    // The optimiser would stop to compile kernels whenever it has seen a batch size a few times.
    const torch::jit::GraphOptimizerEnabledGuard as_written(false);
    const c10::IValue output = module.forward({images});
    if (!output.isTensor()) throw Error("it returns a ", output.tagKind(), ", not one tensor");
    return output.toTensor();
  };
}

}  // namespace kindling::foreign
