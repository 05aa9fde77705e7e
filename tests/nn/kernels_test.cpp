// Every kernel compiles for every GPU that this LibTorch's NVRTC knows. This needs no GPU.
#include <kindling/nn/cuda/compile.h>

#include <ATen/Context.h>

#include "../support/checks.h"
#include "../support/devices.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

class Kernels : public ::testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (!gpu::compiled_in()) GTEST_SKIP() << "this LibTorch has no CUDA";
  }
};
INSTANTIATE_TEST_SUITE_P(Sm, Kernels, ::testing::Values(50, 60, 70, 75, 80, 86, 89, 90, 100, 120),
                         ::testing::PrintToStringParamName());

TEST_P(Kernels, Compile) {
  const int64_t cuda = at::Context::versionCUDART();
  if ((GetParam() < 75 && cuda >= 13'000) || (GetParam() >= 100 && cuda < 12'080)) {
    GTEST_SKIP() << "this CUDA has no such architecture";
  }
  const auto expect_code = [](const char* file, const std::string& kernel) {
    EXPECT_TRUE(cuda::compile(file, kernel, GetParam()).code.starts_with("\177ELF"));
  };
  expect_code("slots.cu", "store_slots");
  if (GetParam() >= 80) expect_code("small_conv.cu", "small_conv<512,3,1,1,7,7,1>");
  if (GetParam() == 90) {
    expect_code("narrow_conv.cu", "arrange<float>");
    expect_code("narrow_conv.cu", "convolve<Shape<64,64,3,1,56,56>,1952,true>");
    expect_code("narrow_conv.cu", "weight_gradient<Shape<16,64,4,0,115,115>,384,4536>");
  }
  for (const std::string type : {"float", "fp16", "bf16"}) {
    if (type == "bf16" && GetParam() < 80) continue;
    for (const auto& [file, kernel, more] : {std::tuple("norm.cu", "measure", ""),
                                             {"norm.cu", "finish", ""},
                                             {"norm.cu", "apply", ""},
                                             {"norm.cu", "apply_pool", ",2,true"},
                                             {"norm.cu", "apply_pool", ",3,false"},
                                             {"norm.cu", "measure_backward", ""},
                                             {"norm.cu", "apply_backward", ""},
                                             {"norm.cu", "apply_pool_backward", ",3"},
                                             {"patches.cu", "gather_patches", ",fp16,3,2"},
                                             {"head.cu", "head", ",9,128,10"},
                                             {"head.cu", "head_backward", ",9,128,10"},
                                             {"loss.cu", "cross_entropy", ""},
                                             {"augment.cu", "augment", ""}}) {
      expect_code(file, text(kernel, '<', type, more, '>'));
    }
  }
}

TEST(KernelErrors, NameTheirCause) {
  if (!gpu::compiled_in()) GTEST_SKIP() << "this LibTorch has no CUDA";
  EXPECT_FAILS(cuda::compile("absent.cu", "k", 80), "kindling_embed_kernels");
  EXPECT_FAILS(cuda::compile("loss.cu", "misspelt", 80), "misspelt");
}

TEST(KernelCache, GivesTheSameCodeAndMayBeUnwritable) {
  if (!gpu::compiled_in()) GTEST_SKIP() << "this LibTorch has no CUDA";
  const testing::TempDir dir;
  const cuda::Cubin wanted = cuda::compile("loss.cu", "cross_entropy<float>", 80);
  for (const std::string& cache :
       {dir.path().string(), dir.path().string(), std::string("/dev/null/cache")}) {
    const testing::ScopedVariable variable("KINDLING_CACHE", cache);
    const cuda::Cubin cubin = cuda::compile_cached("loss.cu", "cross_entropy<float>", 80);
    EXPECT_EQ(cubin.symbol, wanted.symbol);
    EXPECT_EQ(cubin.code, wanted.code);
  }
  EXPECT_FALSE(std::filesystem::is_empty(dir.path() / "kernels"));
}

TEST(BestPrecision, FollowsTheGpu) {
  EXPECT_EQ(best_precision(90, "NVIDIA H100 80GB HBM3"), Precision::bf16);
  EXPECT_EQ(best_precision(86, "NVIDIA GeForce MX570"), Precision::bf16);
  EXPECT_EQ(best_precision(75, "Tesla T4"), Precision::fp16);
  EXPECT_EQ(best_precision(70, "Tesla V100-SXM2-16GB"), Precision::fp16);
  EXPECT_EQ(best_precision(75, "NVIDIA GeForce GTX 1660 Ti"), Precision::fp32);
  EXPECT_EQ(best_precision(75, "Quadro T1000"), Precision::fp32);
  EXPECT_EQ(best_precision(61, "NVIDIA GeForce GTX 1080"), Precision::fp32);
}

}  // namespace
}  // namespace kindling
