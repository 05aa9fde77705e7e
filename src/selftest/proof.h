// The proofs: each does real work through LibTorch, and checks the result.
#pragma once

#include <kindling/config/config.h>
#include <kindling/config/error.h>
#include <kindling/doctor/check.h>

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>
#include <string>

namespace kindling::selftest {

/// What is being proved. The tests put faults into its hooks, to show that each proof can fail.
struct Subject {
  at::Device device;
  std::filesystem::path scratch;  ///< Where `prove_training` leaves its run.
  int64_t seed = 0;
  std::function<at::Tensor(const at::Tensor&)> on_result = [](const at::Tensor& t) { return t; };
  std::function<void(Config&)> on_config = [](Config&) {};
  int capability = 0;  ///< For NVRTC to compile for, if not the GPU's own.
};

/// A proof's own finding. The doctor explains any other exception from its text.
class Failure : public Error {
 public:
  Failure(std::string cause_id, const std::string& summary)
      : Error(summary), cause(std::move(cause_id)) {}
  std::string cause;
};

/// Runs `proof`, which returns its summary or throws.
doctor::Check attempt(const std::string& id, const std::function<std::string()>& proof);

/// The norm of the difference over that of `reference`, as text. Throws Failure above `tolerance`.
std::string require_close(const at::Tensor& result, const at::Tensor& reference, double tolerance,
                          const std::string& what, const char* cause = "wrong-result");

/// Normal random numbers on the CPU, from a generator of their own.
at::Tensor random_values(at::IntArrayRef sizes, int64_t seed);

// facts.cpp
std::string versions();
std::string availability(bool gpu_wanted);
std::string cudnn_version();
std::string properties(at::Device device);

// numerics.cpp
std::string prove_kernel(const Subject& subject);
std::string prove_nvrtc(const Subject& subject);
std::string prove_matmul(const Subject& subject);
std::string prove_convolution(const Subject& subject);

// learning.cpp
std::string prove_images(const Subject& subject);
std::string prove_training(const Subject& subject);
std::string prove_inference(const Subject& subject);

// hardware.cpp
std::string prove_memory(const Subject& subject);
std::string prove_bandwidth(const Subject& subject);
std::string prove_throughput(const Subject& subject, double seconds);
std::string prove_fft(const Subject& subject);
std::string prove_solver(const Subject& subject);
std::string prove_all_reduce(const std::vector<Subject>& subjects);
std::string prove_peer_copies(const std::vector<Subject>& subjects);

}  // namespace kindling::selftest
