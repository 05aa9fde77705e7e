// Suites that run on each device and precision. Without a GPU, its cases are skipped.
#pragma once

#include <kindling/nn/device.h>
#include <kindling/nn/gpu.h>

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <gtest/gtest.h>

#include <string>

#define SKIP_WITHOUT_GPU() \
  if (::kindling::gpu::count() == 0) GTEST_SKIP() << "there is no GPU"

#define FOR_EACH_TARGET(Suite, ...) \
  INSTANTIATE_TEST_SUITE_P(On, Suite, ::testing::Values(__VA_ARGS__), ::kindling::testing::name_of)
#define FOR_EACH_DEVICE(Suite) \
  FOR_EACH_TARGET(Suite, kindling::testing::kCpu, kindling::testing::kGpu)
#define FOR_EACH_PRECISION(Suite)                                              \
  FOR_EACH_TARGET(Suite, kindling::testing::kCpu, kindling::testing::kGpuFp32, \
                  kindling::testing::kGpuBf16, kindling::testing::kGpuFp16)

namespace kindling::testing {

struct Target {
  const char* device;
  Precision precision;
};

constexpr Target kCpu{"cpu", Precision::automatic};
constexpr Target kGpu{"cuda", Precision::automatic};
constexpr Target kGpuFp32{"cuda", Precision::fp32};
constexpr Target kGpuBf16{"cuda", Precision::bf16};
constexpr Target kGpuFp16{"cuda", Precision::fp16};

inline std::string name_of(const ::testing::TestParamInfo<Target>& info) {
  return std::string(info.param.device) + '_' + to_string(info.param.precision);
}

class OnTarget : public ::testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    if (GetParam().device != std::string("cpu")) {
      SKIP_WITHOUT_GPU();
      if (GetParam().precision == Precision::bf16 && gpu::properties(0).capability < 80) {
        GTEST_SKIP() << "this GPU has no bf16";
      }
    }
  }
  static at::Device device() { return choose_device(GetParam().device); }
  static at::ScalarType type() { return choose_precision(GetParam().precision, device()); }

  /// What rounding to the precision may cost a result.
  static double rounding() {
    if (type() == at::kFloat) return 1e-5;
    return type() == at::kHalf ? 1e-3 : 8e-3;
  }
};

/// The norm of the difference, over that of `reference`.
inline double error_of(const at::Tensor& result, const at::Tensor& reference) {
  EXPECT_EQ(result.sizes(), reference.sizes());
  const at::Tensor wanted = reference.detach().cpu().to(at::kDouble);
  const at::Tensor difference = result.detach().cpu().to(at::kDouble) - wanted;
  return difference.norm().item<double>() / (wanted.norm().item<double>() + 1e-30);
}

}  // namespace kindling::testing
