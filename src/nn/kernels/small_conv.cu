// relu(conv(x) + bias + residual) in bf16, for the few pixels of a single image's deep layers.
//
// There, cuDNN's large tiles leave most of the GPU idle. Here a block does a small tile, and its 16
// warps each take a share of the sum, reading straight from the cache.
#include "common.cuh"

/// sums += a [16 x 16] times b [16 x 8]. The order along the sum does not matter, as long as both
/// agree, so `half` of a thread's neighbouring channels stand in for the four that it should hold.
__device__ void add_product(float (&sums)[4], const Pack<bf16> (&a)[2], const Pack<bf16>& b,
                            int half) {
  const int i = 2 * half;
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0].words[i]), "r"(a[1].words[i]), "r"(a[0].words[i + 1]), "r"(a[1].words[i + 1]),
        "r"(b.words[i]), "r"(b.words[i + 1]));
}

/// A block does 32 pixels by 8 * Across outputs. `residual` may be null.
template <int In, int Taps, int Stride, int Pad, int Height, int Width, int Across>
__global__ void __launch_bounds__(512, 1)
    small_conv(const Pack<bf16>* x, const Pack<bf16>* weight, const float* bias,
               const bf16* residual, int relu, int pixels, bf16* y) {
  constexpr int kHeight = (Height + 2 * Pad - Taps) / Stride + 1,
                kWidth = (Width + 2 * Pad - Taps) / Stride + 1;
  constexpr int kPacks = In / 8, kSum = Taps * Taps * kPacks, kTurns = (kSum + 63) / 64;
  const int row = threadIdx.x / 4, quarter = threadIdx.x % 4, warp = threadIdx.y;
  const int first_pixel = blockIdx.x * 32, first_output = blockIdx.y * 8 * Across;
  await_inputs();

  float sums[2][Across][4] = {};
#pragma unroll 9
  for (int turn = 0; turn < kTurns; ++turn) {
    const int k = (turn * 16 + warp) * 4 + quarter, tap = k / kPacks;
    Pack<bf16> a[2][2] = {}, b[Across] = {};
#pragma unroll
    for (int n = 0; n < Across; ++n) {
      if (k < kSum) b[n] = weight[(first_output + 8 * n + row) * kSum + k];
    }
#pragma unroll
    for (int m = 0; m < 4; ++m) {
      const unsigned pixel = first_pixel + 8 * m + row, image = pixel / (kHeight * kWidth);
      const unsigned iy = pixel / kWidth % kHeight * Stride - Pad + tap / Taps;
      const unsigned ix = pixel % kWidth * Stride - Pad + tap % Taps;
      if (k < kSum && pixel < pixels && iy < Height && ix < Width) {
        a[m / 2][m % 2] = x[((image * Height + iy) * Width + ix) * kPacks + k % kPacks];
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * Across; ++i) {
      add_product(sums[i / 2 / Across][i / 2 % Across], a[i / 2 / Across], b[i / 2 % Across],
                  i % 2);
    }
  }

  __shared__ float2 of_warps[16][32][4 * Across];
#pragma unroll
  for (int i = 0; i < 4 * Across; ++i) {
    const int m = i / Across, n = i % Across;
    of_warps[warp][8 * m + row][4 * n + quarter] = {sums[m / 2][n][m % 2 * 2],
                                                    sums[m / 2][n][m % 2 * 2 + 1]};
  }
  const int t = warp * 32 + threadIdx.x, pixel = first_pixel + t / (8 * Across);
  const int output = first_output + t % (8 * Across), at = pixel * gridDim.y * 8 * Across + output;
  const bool writes = t < 256 * Across && pixel < pixels;
  float total = writes ? bias[output] + (residual ? float(residual[at]) : 0) : 0;
  __syncthreads();
  if (!writes) return;
  for (const auto& share : of_warps) total += reinterpret_cast<const float*>(share)[t];
  y[at] = bf16(relu && total <= 0 ? 0 : total);
}
