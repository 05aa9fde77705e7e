// Each proof passes on a sound machine, and fails when a fault is put in.
#include <kindling/nn/weights.h>
#include <kindling/selftest/proof.h>

#include "../support/checks.h"
#include "../support/devices.h"
#include "../support/temp_dir.h"

namespace kindling::selftest {
namespace {

using doctor::Check;
using doctor::Status;
using Fault = std::function<at::Tensor(const at::Tensor&)>;
using Proof = std::function<std::string(const Subject&)>;

at::Tensor one_wrong_value(const at::Tensor& result) {
  at::Tensor changed = result.clone(at::MemoryFormat::Contiguous);
  changed.view(-1)[5] += 1000;
  return changed;
}

at::Tensor not_a_number(const at::Tensor& result) { return result * NAN; }

class Proofs : public testing::OnTarget {
 protected:
  Subject subject() const { return {.device = device(), .scratch = dir_.path() / "run"}; }

  static Check check(const Proof& proof, const Subject& of) {
    return attempt("proof", [&] { return proof(of); });
  }
  static void expect_pass(const Check& result) {
    EXPECT_EQ(result.status, Status::pass) << result.summary;
  }
  static void expect_failure(const Check& result, const std::string& cause) {
    EXPECT_EQ(result.status, Status::fail) << result.summary;
    EXPECT_EQ(result.cause, cause) << result.summary;
    EXPECT_NE(result.fix, "");
  }
  void expect_to_catch(const Proof& proof, const std::vector<Fault>& faults,
                       const std::string& cause) const {
    Subject faulty = subject();
    expect_pass(check(proof, faulty));
    for (const Fault& fault : faults) {
      faulty.on_result = fault;
      expect_failure(check(proof, faulty), cause);
    }
  }

  testing::TempDir dir_;
};
FOR_EACH_DEVICE(Proofs);

TEST_P(Proofs, Arithmetic) {
  for (const auto proof : {prove_matmul, prove_convolution, prove_fft, prove_solver}) {
    expect_to_catch(proof, {one_wrong_value, not_a_number}, "wrong-result");
  }
  expect_to_catch([](const Subject& s) { return prove_throughput(s, 0.01); }, {one_wrong_value},
                  "wrong-result");
}

TEST_P(Proofs, Memory) {
  expect_to_catch(prove_memory, {one_wrong_value}, "gpu-memory-fault");
  expect_to_catch(prove_bandwidth, {one_wrong_value}, "gpu-memory-fault");
  expect_to_catch([](const Subject& s) { return prove_peer_copies({s, s}); }, {one_wrong_value},
                  "wrong-result");
}

TEST_P(Proofs, OwnKernelAndNccl) {
  if (device().is_cpu()) GTEST_SKIP() << "needs a GPU";
  expect_to_catch(prove_kernel, {one_wrong_value, not_a_number}, "wrong-result");
  expect_to_catch([](const Subject& s) { return prove_all_reduce({s}); }, {one_wrong_value},
                  "wrong-result");
}

TEST_P(Proofs, Nvrtc) {
  if (!gpu::compiled_in()) GTEST_SKIP() << "this LibTorch has no CUDA";
  Subject compiling = subject();
  compiling.capability = 80;
  expect_pass(check(prove_nvrtc, compiling));
  compiling.capability = 990;
  expect_failure(check(prove_nvrtc, compiling), "nvrtc-too-old");
}

TEST_P(Proofs, Images) {
  expect_to_catch(
      prove_images,
      {[](const at::Tensor& t) { return t.flip(0); },                                // BGR
       [](const at::Tensor& t) { return t.transpose(1, 2); },                        // Sideways
       [](const at::Tensor& t) { return t.permute({1, 2, 0}).reshape(t.sizes()); },  // HWC as CHW
       [](const at::Tensor& t) { return t * (255.0 / 256); }},
      "preprocess-mismatch");
}

TEST_P(Proofs, TrainingThatLearnsNothing) {
  Subject idle = subject();
  idle.on_config = [](Config& config) { config.train = {.epochs = 1, .lr = 1e-12}; };
  expect_failure(check(prove_training, idle), "training-failed");
}

TEST_P(Proofs, TrainingAndInference) {
  expect_pass(check(prove_training, subject()));
  expect_to_catch(prove_inference, {[](const at::Tensor& t) { return t.flip(1); }},
                  "model-roundtrip");

  const auto path = subject().scratch / "best.safetensors";
  const Safetensors file = read_safetensors(path);
  const Tensors damaged = model_tensors(file);
  damaged.at("conv1.weight").neg_();
  write_tensors(path, damaged, file.metadata);
  expect_failure(check(prove_inference, subject()), "model-roundtrip");
}

TEST_P(Proofs, GpuThatDisagreesWithTheCpu) {
  if (device().is_cpu()) GTEST_SKIP() << "needs a GPU";
  expect_pass(check(prove_training, subject()));
  expect_to_catch(prove_inference, {[](const at::Tensor& t) { return t * 0.9; }},
                  "model-roundtrip");
}

// Minutes on two cores: run it with --gtest_also_run_disabled_tests after changing the proofs.
TEST_P(Proofs, DISABLED_FiftySeeds) {
  for (int64_t seed = 1; seed <= 50; ++seed) {
    const Subject seeded{
        .device = device(), .scratch = dir_.path() / std::to_string(seed), .seed = seed};
    for (const auto proof : {prove_matmul, prove_convolution, prove_training, prove_inference}) {
      expect_pass(check(proof, seeded));
    }
  }
}

}  // namespace
}  // namespace kindling::selftest
