// Stride-1 convolutions of at most 64 channels, in bf16 on Hopper.
//
// cuDNN reads the input once for each tap of the kernel, and with so few channels that reading
// takes longer than the arithmetic. These kernels copy it to shared memory once, as a matrix with a
// row for each pixel. Each tap is then that same matrix, starting a few rows on.
#include "hopper.cuh"

extern __shared__ __align__(128) Unit shared[];

/// Both kernels see all images as one line of places, row after row, with `Pad` zeros before each
/// row and each image. Output place p reads the input at p + ky * pitch + kx, wherever it is.
/// `Height` and `Width` are the input's.
template <int In, int Out, int Taps, int Pad, int Height, int Width>
struct Shape {
  static constexpr int in = In, out = Out, taps = Taps, in_packs = In / 8, out_packs = Out / 8;
  static constexpr unsigned pitch = Width + Pad, rows = Height + Pad;
  static constexpr int halo = (Taps - 1) * (pitch + 1);

  /// The output's or the input's pixel at `place`, or -1.
  template <bool Output>
  static __device__ int pixel(unsigned place, unsigned images) {
    constexpr unsigned kMargin = Output ? 0 : Pad, kGrowth = Output ? 2 * Pad - Taps + 1 : 0;
    constexpr unsigned kHeight = Height + kGrowth, kWidth = Width + kGrowth;
    const unsigned line = place / pitch, image = line / rows;
    const unsigned x = place - line * pitch - kMargin, y = line - image * rows - kMargin;
    return x < kWidth && y < kHeight && image < images ? int((image * kHeight + y) * kWidth + x)
                                                       : -1;
  }

  /// `Threads` neighbouring threads start copying `count` places of the output or the input.
  template <bool Output, int Threads>
  static __device__ void load(Unit* to, const Unit* from, int images, int first, int count) {
    constexpr int kPacks = Output ? out_packs : in_packs;
    const int pack = threadIdx.x % kPacks;
#pragma unroll 4
    for (int i = threadIdx.x % Threads / kPacks; i < count; i += Threads / kPacks) {
      const int at = pixel<Output>(first + i, images);
      start_copy<kPacks>(to + i * kPacks + pack, from, at * kPacks + pack, at >= 0);
    }
  }
};

/// Lays out channels-last weights as `convolve` reads them: [tap][pack][output]. The outputs are
/// shuffled so that each thread's sums are eight neighbouring channels. Grid row 1 writes the
/// weights of the input's gradient, which is the convolution with the kernel mirrored and
/// transposed.
template <typename T>
__global__ void arrange(const T* weight, int outputs, int inputs, int taps, Unit* arranged) {
  await_inputs();
  const bool mirrored = blockIdx.y == 1;
  const int columns = mirrored ? inputs : outputs, packs = (mirrored ? outputs : inputs) / 8;
  const int at = blockIdx.x * blockDim.x + threadIdx.x, count = taps * packs * columns;
  if (at >= count) return;
  const int n = at % columns, pack = at / columns % packs, tap = at / (columns * packs);
  const int channel = n / 32 * 32 + n % 8 / 2 * 8 + n % 32 / 8 * 2 + n % 2;
  float values[8];
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    values[i] = mirrored ? weight[((pack * 8 + i) * taps + taps - 1 - tap) * inputs + channel]
                         : weight[(channel * taps + tap) * inputs + pack * 8 + i];
  }
  arranged[blockIdx.y * count + at] = Unit(values);
}

/// With Measure, y = conv(x), and `partials` gets each block's sum and sum of squares by channel.
/// Without, y = relu(conv(x) + bias + residual), each part optional.
///
/// A block has four warpgroups, which share the weights and otherwise work alone, on `tile` places
/// at a time: while one multiplies, the others load and store.
template <typename S, int Buffer, bool Measure>
__global__ void __launch_bounds__(512, 1)
    convolve(const Unit* x, const Unit* weights, int images, int tile, const Pack<float>* bias,
             const Unit* residual, int relu, Unit* y, float2* partials) {
  constexpr int kWeights = S::taps * S::taps * S::in_packs * S::out, kPacks = S::out / 32;
  const int group = this_warpgroup(), places = images * S::rows * S::pitch;
  Unit* const input = shared + kWeights + group * Buffer;
  const auto load = [&](int first) {
    if (first < places) S::template load<false, 128>(input, x, images, first, tile + S::halo);
    end_copy_group();
  };

  await_inputs();
  for (int i = threadIdx.x; i < kWeights; i += 512) start_copy(shared + i, weights, i);
  end_copy_group();
  int first = (group * gridDim.x + blockIdx.x) * tile;
  load(first);
  await_copies<1>();
  __syncthreads();

  float sum[kPacks][8] = {}, squares[kPacks][8] = {};
  while (first < places) {
    await_copies<0>();
    sync_warpgroup(group);
    const int next = first + 4 * gridDim.x * tile;
    for (int m = 0; m < tile; m += 64) {
      Sums<S::out> sums;
      int at[2];  // Of the thread's first pack in each of its two rows.
      Unit skip[2][kPacks] = {};
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        const int pixel = S::template pixel<true>(first + m + sums.row(h), images);
        at[h] = pixel < 0 ? -1 : pixel * S::out_packs + sums.pair();
#pragma unroll
        for (int p = 0; p < kPacks; ++p) {
          if (!Measure && residual && pixel >= 0) skip[h][p] = residual[at[h] + 4 * p];
        }
      }

      const auto a = matrix<S::in_packs>(input + m * S::in_packs), b = matrix<1>(shared, S::out);
      sums.begin();
#pragma unroll
      for (int tap = 0; tap < S::taps * S::taps; ++tap) {
#pragma unroll
        for (int pack = 0; pack < S::in_packs; pack += 2) {
          sums.template add_product<false>(
              a + (tap / S::taps * S::pitch + tap % S::taps) * S::in_packs + pack,
              b + (tap * S::in_packs + pack) * S::out);
        }
      }
      sums.commit();
      sums.await();
      if (m + 64 == tile && next < places) {
        sync_warpgroup(group);
        load(next);
      }

#pragma unroll
      for (int p = 0; p < kPacks; ++p) {
        const Pack<float> offset = !Measure && bias ? bias[4 * p + sums.pair()] : Pack<float>{};
#pragma unroll
        for (int h = 0; h < 2; ++h) {
          if (at[h] < 0) continue;
          float out[8];
#pragma unroll
          for (int i = 0; i < 8; ++i) {
            out[i] = sums.at(h, 4 * p + i / 2, i % 2);
            if (Measure) sum[p][i] += out[i], squares[p][i] += out[i] * out[i];
            if (!Measure) out[i] += offset[i] + skip[h][p][i];
          }
          if (!Measure) activate(out, relu);
          y[at[h] + 4 * p] = Unit(out);
        }
      }
    }
    first = next;
  }
  if (!Measure) return;

  __shared__ float2 of_warps[16][S::out];
#pragma unroll
  for (int i = 0; i < 8 * kPacks; ++i) {
    const float2 total = {warp_sum(sum[i / 8][i % 8], 4), warp_sum(squares[i / 8][i % 8], 4)};
    if (threadIdx.x % 32 < 4)
      of_warps[threadIdx.x / 32][i / 8 * 32 + threadIdx.x % 4 * 8 + i % 8] = total;
  }
  __syncthreads();
  if (threadIdx.x >= S::out) return;
  float2 total = {};
  for (const auto& warp : of_warps)
    total = {total.x + warp[threadIdx.x].x, total.y + warp[threadIdx.x].y};
  partials[threadIdx.x * gridDim.x + blockIdx.x] = total;
}

/// Each block's share of the weight gradient, channels-last: dy transposed times x, summed over
/// places. Three tiles of them are in shared memory at a time, `Stage` units apart.
///
/// Warpgroup ky does one row of taps at once: to it, each row of x goes on with the next pixels.
template <typename S, int Tile, int Stage>
__global__ void __launch_bounds__(S::taps * 128)
    weight_gradient(const Unit* dy, const Unit* x, int images, float2* partials) {
  const int ky = this_warpgroup(), places = images * S::rows * S::pitch, step = gridDim.x * Tile;
  const auto load = [&](int first, Unit* stage) {
    if (first < places) {
      S::template load<true, S::taps * 128>(stage, dy, images, first, Tile);
      S::template load<false, S::taps * 128>(stage + Tile * S::out_packs, x, images, first,
                                             Tile + S::halo);
    }
    end_copy_group();
  };

  await_inputs();
  Sums<S::taps * S::in> sums;  // With 32 outputs, its second 32 rows repeat the first.
  load(blockIdx.x * Tile, shared);
  load(blockIdx.x * Tile + step, shared + Stage);
  for (int first = blockIdx.x * Tile, turn = 0; first < places; first += step, ++turn) {
    await_copies<1>();
    __syncthreads();
    const Unit* stage = shared + turn % 3 * Stage;
    const auto a = matrix<S::out_packs>(stage);
    const auto b =
        matrix<S::in_packs>(stage + Tile * S::out_packs + ky * S::pitch * S::in_packs, S::in_packs);
    sums.begin();
#pragma unroll
    for (int i = 0; i < Tile; i += 16)
      sums.template add_product<true>(a + i * S::out_packs, b + i * S::in_packs);
    sums.commit();
    load(first + 2 * step, shared + (turn + 2) % 3 * Stage);
    sums.await();
  }

  constexpr int kEights = S::taps * S::in_packs;
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    if (sums.row(h) >= S::out) return;
    float2* row = partials + ((blockIdx.x * S::out + sums.row(h)) * S::taps + ky) * kEights * 4;
#pragma unroll
    for (int eight = 0; eight < kEights; ++eight) {
      row[eight * 4 + sums.pair()] = {sums.at(h, eight, 0), sums.at(h, eight, 1)};
    }
  }
}

/// Adds up those shares. A block of 8 x 32 threads does 32 weights.
__global__ void add_shares(const float4* partials, int shares, float* gradient) {
  __shared__ float4 sums[32][8];
  await_inputs();
  float4 sum = {};
  for (int first = threadIdx.y; first < shares; first += 32 * 6) {
#pragma unroll
    for (int i = 0; i < 6; ++i) {
      const int n = first + 32 * i;
      const float4 share =
          n < shares ? partials[(n * gridDim.x + blockIdx.x) * 8 + threadIdx.x] : float4{};
      sum = {sum.x + share.x, sum.y + share.y, sum.z + share.z, sum.w + share.w};
    }
  }
  sums[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  const int t = threadIdx.y * 8 + threadIdx.x;
  if (t >= 32) return;
  float total = 0;
  for (const auto& row : sums) total += reinterpret_cast<const float*>(row)[t];
  gradient[blockIdx.x * 32 + t] = total;
}
