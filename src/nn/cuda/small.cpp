#include <kindling/nn/cuda/small.h>

#include <kindling/config/error.h>
#include <kindling/nn/gpu.h>
#include <kindling/nn/kernel.h>

namespace kindling::cuda {
namespace {

/// A block does 32 pixels, by 8 outputs if all such blocks can run at once, and else by 16.
struct Tiling {
  int64_t pixels, multiprocessors, eights;
  std::array<int64_t, 2> blocks;

  Tiling(const at::Tensor& x, const at::Tensor& weight, Geometry geometry)
      : pixels(x.size(0) * geometry.output(x.size(2), weight.size(2)) *
               geometry.output(x.size(3), weight.size(3))),
        multiprocessors(gpu::properties(x.device().index()).multiprocessors),
        eights(ceil_div(pixels, 32) * weight.size(0) / 8 <= multiprocessors ? 1 : 2),
        blocks{ceil_div(pixels, 32), weight.size(0) / (8 * eights)} {}
};

}  // namespace

bool is_small(const at::Tensor& x, const at::Tensor& weight, Geometry geometry) {
  const Tiling tiling(x, weight, geometry);
  return x.scalar_type() == at::kBFloat16 && weight.size(0) % 16 == 0 &&
         tiling.blocks[0] * tiling.blocks[1] <= 2 * tiling.multiprocessors;
}

at::Tensor small_conv(const at::Tensor& x, const at::Tensor& weight, Geometry geometry,
                      const at::Tensor& bias, const Epilogue& epilogue) {
  const Tiling tiling(x, weight, geometry);
  const std::array sizes{x.size(1), weight.size(2), geometry.stride, geometry.padding,
                         x.size(2), x.size(3),      tiling.eights};
  at::Tensor y = empty_output(x, weight, geometry);
  launch("small_conv.cu", text("small_conv<", joined(sizes), '>'),
         {.blocks = tiling.blocks, .threads = {32, 16}, .early = true}, x, weight, bias,
         epilogue.residual, epilogue.relu, tiling.pixels, y);
  return y;
}

}  // namespace kindling::cuda
