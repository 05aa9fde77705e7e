// Judges the state of the machine and its GPUs, at rest and under load.
#include <kindling/doctor/program/health.h>

#include <algorithm>
#include <map>

#include <kindling/doctor/causes.h>

namespace kindling::doctor {
namespace {

using std::to_string;

constexpr int64_t mebibyte = 1 << 20;
constexpr int compute_prohibited = 2;

// Bits of nvmlClocksEventReasons. The others, such as reaching the power limit, are normal.
constexpr std::pair<int64_t, const char*> harmful_throttles[] = {{0x08, "hardware slowdown"},
                                                                 {0x20, "temperature"},
                                                                 {0x40, "overheating"},
                                                                 {0x80, "the power brake"}};

/// NVML numbers GPUs as nvidia-smi does, which need not be as CUDA does.
std::string label(size_t index, const Reading& gpu) {
  return "nvidia-smi's GPU " + to_string(index) + " (" + gpu.name + ")";
}

int64_t peak(const std::vector<Reading>& readings, int64_t Reading::* field) {
  return std::ranges::max(readings, {}, field).*field;
}

Check judge_ecc(const std::string& gpu, const std::vector<Reading>& readings) {
  const auto errors = peak(readings, &Reading::ecc_errors);
  if (errors < 0) return skipped("ecc", gpu + " has no ECC, or it is off");
  if (errors == 0) return passed("ecc", gpu + " has no uncorrected errors");
  return failure(
      "ecc", {"gpu-memory-fault", gpu + " has " + to_string(errors) + " uncorrected ECC errors"});
}

// An idle link slows down to save power, so only its best state counts.
Check judge_pcie(const std::string& gpu, const std::vector<Reading>& readings) {
  const auto width = peak(readings, &Reading::pcie_width);
  const auto most = peak(readings, &Reading::pcie_max_width);
  if (width <= 0) return skipped("pcie", gpu + " does not report its link");
  const auto summary = gpu + " ran at generation " +
                       to_string(peak(readings, &Reading::pcie_generation)) + " on " +
                       to_string(width) + " lanes";
  if (width >= most) return passed("pcie", summary);
  return warning("pcie", {"pcie-link-degraded", summary + " of " + to_string(most)});
}

Check judge_throttling(const std::string& gpu, const std::vector<Reading>& readings) {
  if (peak(readings, &Reading::throttle_reasons) < 0) {
    return skipped("throttling", gpu + " does not report it");
  }
  Strings reasons;
  for (const auto& throttle : harmful_throttles) {
    const auto slowed = [&](const Reading& reading) {
      return reading.throttle_reasons > 0 && (reading.throttle_reasons & throttle.first) != 0;
    };
    if (std::ranges::any_of(readings, slowed)) reasons.emplace_back(throttle.second);
  }
  const auto summary = gpu + " peaked at " +
                       describe_load({.name = gpu,
                                      .celsius = peak(readings, &Reading::celsius),
                                      .megahertz = peak(readings, &Reading::megahertz),
                                      .milliwatts = peak(readings, &Reading::milliwatts)});
  if (reasons.empty()) return passed("throttling", summary);
  return warning("throttling", {"gpu-throttled", summary + ", and was slowed by " + join(reasons)});
}

}  // namespace

Check judge_system(const Machine& machine) {
  const auto& host = machine.host;
  const auto& [cores, usable_cores, memory] = host.resources;
  Strings parts = {host.system.empty() ? "Linux" : host.system, "kernel " + host.kernel};
  if (host.wsl) parts.emplace_back("under WSL2");
  if (host.container) parts.emplace_back("in a container");
  parts.push_back(to_string(usable_cores) +
                  (usable_cores < cores ? " of " + to_string(cores) : "") + " cores");
  parts.push_back(gibibytes(memory) + " free");
  // NCCL passes data between GPUs through /dev/shm.
  if (machine.cuda.gpus.size() > 1 && host.shared_memory > 0 &&
      host.shared_memory <= 64 * mebibyte) {
    return warning("system",
                   {"small-dev-shm", join(parts) + "; /dev/shm is too small for several GPUs"});
  }
  return passed("system", join(parts));
}

std::vector<Check> judge_availability(const Nvml& nvml) {
  std::vector<Check> checks;
  for (size_t index = 0; index < nvml.gpus.size(); ++index) {
    const auto& gpu = nvml.gpus[index];
    if (gpu.compute_mode == compute_prohibited) {
      checks.push_back(
          warning("gpu-state", {"gpu-unavailable", label(index, gpu) + " prohibits compute"}));
    } else if (gpu.free_memory >= 0 && gpu.free_memory < 512 * mebibyte) {
      checks.push_back(
          warning("gpu-state",
                  {"oom-in-disguise", label(index, gpu) + " has only " +
                                          to_string(gpu.free_memory / mebibyte) + " MiB free"}));
    }
  }
  return checks;
}

std::vector<Check> judge_health(const std::vector<Nvml>& samples) {
  std::map<size_t, std::vector<Reading>> by_gpu;
  for (const auto& sample : samples) {
    for (size_t index = 0; const auto& reading : sample.gpus) by_gpu[index++].push_back(reading);
  }
  if (by_gpu.empty()) return {skipped("gpu-health", "NVML does not answer")};
  std::vector<Check> checks;
  for (const auto& [index, readings] : by_gpu) {
    for (const auto judge : {judge_ecc, judge_pcie, judge_throttling}) {
      checks.push_back(judge(label(index, readings.front()), readings));
    }
  }
  return checks;
}

std::string describe_load(const Reading& reading) {
  Strings parts;
  if (reading.celsius >= 0) parts.push_back(to_string(reading.celsius) + " C");
  if (reading.megahertz >= 0) parts.push_back(to_string(reading.megahertz) + " MHz");
  if (reading.milliwatts >= 0) parts.push_back(to_string(reading.milliwatts / 1000) + " W");
  return parts.empty() ? "an unreported load" : join(parts);
}

}  // namespace kindling::doctor
