// The doctor's answers to a program that has LibTorch loaded.
#include <kindling/doctor/machine.h>

#include <kindling/doctor/builds.h>
#include <kindling/doctor/causes.h>
#include <kindling/doctor/driver.h>

namespace kindling::doctor {

std::optional<Check> explain_missing_gpu(bool demanded) {
  const Machine machine{.host = read_host("/"), .cuda = ask_cuda(), .nvml = ask_nvml()};
  if (!demanded && !hints_at_gpu(machine)) return std::nullopt;
  if (auto driver = judge_driver(machine); driver.status == Status::fail) return driver;

  // The driver has a GPU, so the fault is in this program's LibTorch.
  const auto maps = read_text("/proc/self/maps");
  if (contains(maps, "/libtorch_cuda.so")) {
    const auto major = capture(maps, "/libcudart[^/]*\\.so\\.([0-9]+)");
    const Build loaded{.torch = "LibTorch", .cuda = "cu" + major + "0", .own = true};
    if (gpus_served(machine, loaded).empty()) {
      auto check = judge_build(machine, loaded, "which this program is linked with");
      check.summary = replace_all(check.summary, loaded.str(), "LibTorch for CUDA " + major);
      return check;
    }
    return failure("gpu", {"unknown-error", "the driver offers " + describe_gpu(machine, 0) +
                                                ", but LibTorch does not see it"});
  }
  const auto folder = capture(maps, " (/.*)/libtorch_cpu\\.so");
  if (present(folder + "/libtorch_cuda.so")) {
    return failure("gpu", {"cuda-lib-not-linked", folder + "/libtorch_cuda.so is not loaded"});
  }
  return failure("gpu",
                 {"cpu-build-by-mistake",
                  "this is a CPU build of LibTorch, and cannot use " + describe_gpu(machine, 0)});
}

int usable_cpus() { return read_resources("/").usable_cores; }

int64_t usable_memory() { return read_resources("/").memory; }

}  // namespace kindling::doctor
