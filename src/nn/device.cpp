#include <kindling/nn/device.h>

#include <kindling/config/error.h>
#include <kindling/doctor/machine.h>
#include <kindling/nn/gpu.h>
#include <kindling/nn/kernel.h>

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <opencv2/core/utility.hpp>

#include <regex>

namespace kindling {

c10::Device choose_device(const std::string& name) {
  if (name == "cpu") return c10::kCPU;
  std::smatch parts;
  if (!std::regex_match(name, parts, std::regex(R"(auto|cuda(?::(\d{1,3}))?)"))) {
    throw UsageError("there is no device '", name, "': use auto, cpu, cuda or cuda:N");
  }
  if (gpu::count() == 0) {
    const auto finding = doctor::explain_missing_gpu(name != "auto");
    if (!finding) return c10::kCPU;
    throw Error("the GPU cannot be used [", finding->cause, "]: ", finding->summary,
                "\nfix: ", finding->fix, "\nTo do without it, choose the device cpu.");
  }
  const int index = parts[1].matched ? std::stoi(parts[1]) : 0;
  if (index >= gpu::count()) {
    throw UsageError("there is no device ", name,
                     ": the last visible GPU is cuda:", gpu::count() - 1);
  }
  return {c10::kCUDA, static_cast<c10::DeviceIndex>(index)};
}

std::future<c10::Device> start_device(const std::string& name) {
  return std::async(std::launch::async, [name] {
    const c10::Device device = choose_device(name);
    if (device.is_cuda()) gpu::load_libraries(device.index());
    return device;
  });
}

Precision best_precision(int capability, const std::string& gpu_name) {
  if (capability >= 80) return Precision::bf16;
  // These have the capability of a card with tensor cores, but not the cores.
  const std::regex without_cores(R"(GTX 16|\bMX ?[45]\d\d|\bT(400|500|550|600|1000|1200|2000)\b)");
  return capability >= 70 && !std::regex_search(gpu_name, without_cores) ? Precision::fp16
                                                                         : Precision::fp32;
}

c10::ScalarType choose_precision(Precision precision, c10::Device device) {
  if (device.is_cuda()) {
    const gpu::Properties& card = gpu::properties(device.index());
    if (precision == Precision::automatic) precision = best_precision(card.capability, card.name);
    if (precision == Precision::bf16 && card.capability < 80) {
      throw UsageError(card.name, " has no bf16: use the precision auto, fp16 or fp32");
    }
    if (precision == Precision::fp32) at::globalContext().setAllowTF32CuDNN(false);
  } else if (precision == Precision::fp16) {
    throw UsageError("fp16 needs a GPU: on the CPU use the precision auto, fp32 or bf16");
  }
  if (precision == Precision::bf16) return c10::kBFloat16;
  return precision == Precision::fp16 ? c10::kHalf : c10::kFloat;
}

c10::Stream job_stream(c10::Device device) {
  return device.is_cuda() ? gpu::new_stream(device.index())
                          : c10::Stream(c10::Stream::DEFAULT, device);
}

std::string kernel_type(at::ScalarType type) {
  if (type == at::kBFloat16) return "bf16";
  if (type == at::kHalf) return "fp16";
  if (type == at::kFloat) return "float";
  throw Error("the kernels have no type for ", type);
}

std::string describe(c10::Device device, c10::ScalarType type) {
  const std::string precision = type == at::kFloat ? "fp32" : kernel_type(type);
  if (device.is_cpu()) {
    const int threads = at::get_num_threads();
    return text("the CPU (", threads, threads == 1 ? " thread), " : " threads), ", precision);
  }
  return text(gpu::properties(device.index()).name, " (", device, "), ", precision);
}

void limit_threads() {
  const int cpus = doctor::usable_cpus();
  if (at::get_num_threads() > cpus) at::set_num_threads(cpus);
  if (cv::getNumThreads() > cpus) cv::setNumThreads(cpus);
}

}  // namespace kindling
