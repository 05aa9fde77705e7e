// Batch norm with the residual add, ReLU and max-pooling behind it, forward and backward.
//
// A channels-last tensor is a matrix: a row for each pixel, and `packs` columns of eight channels.
// A thread keeps to one column (x and blockIdx.y), so its per-channel factors stay in registers.
// Each direction is a reduction over the rows, then one elementwise pass. The reductions walk
// backwards: they start on what the kernel before left in the cache, and end where the next starts.
#include "common.cuh"

constexpr int kReduceThreads = 512;  // At most; also in cuda/norm.cpp.
constexpr int kRows = 4;             // Rows that a thread loads at once; also in cuda/norm.cpp.

// The rows of `stats`, which have one entry a channel. Forward: y = x * scale + shift.
enum { kScale, kShift, kMean, kInvStd };
// The rows of `slopes`. Backward: dx = dy * kOfDy + x * kOfX + kOffset.
enum { kOfDy, kOfX, kOffset };

__device__ int this_column() { return blockIdx.y * blockDim.x + threadIdx.x; }

/// Adds up `a` and `b` over the block, into `partials` [channel][block]. A finishing kernel adds
/// the blocks, so the order is always the same.
__device__ void write_partials(const float (&a)[8], const float (&b)[8], float2* partials) {
  __shared__ float4 own[kReduceThreads * 4];
  __shared__ float4 parts[kReduceThreads];
  const int t = threadIdx.y * blockDim.x + threadIdx.x, width = blockDim.x * 4,
            count = blockDim.y / 4;
#pragma unroll
  for (int i = 0; i < 4; ++i) own[t * 4 + i] = {a[2 * i], b[2 * i], a[2 * i + 1], b[2 * i + 1]};
  __syncthreads();
  float4 sum = {};
  for (int i = t; t < width * count && i < width * blockDim.y; i += width * count) {
    sum = {sum.x + own[i].x, sum.y + own[i].y, sum.z + own[i].z, sum.w + own[i].w};
  }
  parts[t] = sum;
  __syncthreads();
  if (t >= width * 2) return;
  float2 total = {};
#pragma unroll 8
  for (int i = 0; i < count; ++i) {
    const float2 part = reinterpret_cast<const float2*>(parts)[i * width * 2 + t];
    total = {total.x + part.x, total.y + part.y};
  }
  partials[(blockIdx.y * width * 2 + t) * gridDim.x + blockIdx.x] = total;
}

/// In the finishing kernels a warp does one channel.
__device__ int this_channel() { return blockIdx.x * blockDim.y + threadIdx.y; }

__device__ double2 sum_partials(const float2* partials, int blocks) {
  double2 total = {};
  for (int first = threadIdx.x; first < blocks; first += 32 * 9) {
    float2 part[9] = {};  // Enough to load an H100's in one go.
#pragma unroll
    for (int i = 0; i < 9; ++i) {
      if (first + 32 * i < blocks) part[i] = partials[this_channel() * blocks + first + 32 * i];
    }
#pragma unroll
    for (const float2& each : part) total = {total.x + each.x, total.y + each.y};
  }
  return {warp_sum(total.x), warp_sum(total.y)};
}

/// Sums of x and of its square.
template <typename T>
__global__ void __launch_bounds__(kReduceThreads, 2)
    measure(const Pack<T>* x, int rows, int packs, float2* partials) {
  await_inputs();
  // Sums are taken about the first row, so that a large mean does not swamp the variance.
  const Pack<T> pivot = x[this_column()];
  const int step = gridDim.x * blockDim.y;
  float sum[8] = {}, squares[8] = {};
  for (int row = rows - 1 - (blockIdx.x * blockDim.y + threadIdx.y); row >= 0;
       row -= kRows * step) {
    Pack<T> in[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) in[r] = x[max(row - r * step, 0) * packs + this_column()];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const float d = in[r][i] - pivot[i];
        sum[i] += d;
        squares[i] += d * d;
      }
    }
  }
  write_partials(sum, squares, partials);
}

/// Fills `stats` from sums about `pivot`, which may be null, and moves the running statistics.
template <typename T>
__global__ void finish(const float2* partials, int blocks, const T* pivot, int rows,
                       const float* gamma, const float* beta, float* running_mean,
                       float* running_var, unsigned long long* batches, float momentum, float eps,
                       float* stats) {
  await_inputs();
  const int c = this_channel(), channels = gridDim.x * blockDim.y;
  const float weight = gamma[c], bias = beta[c], old_mean = running_mean[c],
              old_var = running_var[c];
  const float origin = pivot ? float(pivot[c]) : 0;
  const double2 total = sum_partials(partials, blocks);
  if (threadIdx.x > 0) return;
  const double offset = total.x / rows;
  const float mean = origin + offset, var = fmax(total.y / rows - offset * offset, 0.0);
  const float inv_std = rsqrtf(var + eps);
  stats[kScale * channels + c] = weight * inv_std;
  stats[kShift * channels + c] = bias - mean * weight * inv_std;
  stats[kMean * channels + c] = mean;
  stats[kInvStd * channels + c] = inv_std;
  running_mean[c] = old_mean + momentum * (mean - old_mean);
  running_var[c] = old_var + momentum * (var * rows / (rows - 1) - old_var);
  if (c == 0) atomicAdd(batches, 1);
}

/// y = relu(x * scale + shift + residual). `residual` and `open` may be null.
template <typename T>
__global__ void apply(const Pack<T>* x, const Pack<T>* residual, int rows, int packs,
                      const Pack<float>* stats, int relu, Pack<T>* y, unsigned char* open) {
  await_inputs();
  const int first = blockIdx.x * blockDim.y * kRows + threadIdx.y, column = this_column();
  Pack<T> in[kRows], skip[kRows] = {};
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const int at = min(first + r * blockDim.y, rows - 1) * packs + column;
    in[r] = x[at];
    if (residual) skip[r] = residual[at];
  }
  const Pack<float> scale = stats[kScale * packs + column], shift = stats[kShift * packs + column];
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const int row = first + r * blockDim.y;
    if (row >= rows) return;
    float out[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) out[i] = in[r][i] * scale[i] + shift[i] + skip[r][i];
    const unsigned bits = activate(out, relu);
    y[row * packs + column] = Pack<T>(out);
    if (open) open[row * packs + column] = bits;
  }
}

/// y = max_pool(relu(x * scale + shift)), in windows of Size at stride 2, padded by Size - 2.
/// For training it keeps each winner's x, and its place in the window in four bits.
template <typename T, int Size, bool Training>
__global__ void apply_pool(const Pack<T>* x, int height, int width, int out_height, int out_width,
                           int rows, int packs, const Pack<float>* stats, int relu, Pack<T>* y,
                           unsigned char* open, Pack<T>* winners, unsigned* places) {
  await_inputs();
  const int row = blockIdx.x * blockDim.y + threadIdx.y, column = this_column();
  if (row >= rows) return;
  const int left = row % out_width * 2 - (Size - 2);
  const int top = row / out_width % out_height * 2 - (Size - 2);
  x += row / (out_width * out_height) * height * width * packs + column;

  Pack<T> in[Size * Size];
#pragma unroll
  for (int k = 0; k < Size * Size; ++k) {
    const int iy = min(max(top + k / Size, 0), height - 1);
    const int ix = min(max(left + k % Size, 0), width - 1);
    in[k] = x[(iy * width + ix) * packs];
  }
  const Pack<float> scale = stats[kScale * packs + column], shift = stats[kShift * packs + column];
  float best[8], winner[8];
  unsigned place[8];
#pragma unroll
  for (int k = 0; k < Size * Size; ++k) {
    // Padding repeats the edge, so it is given the edge's place.
    const unsigned here = (min(max(top + k / Size, 0), height - 1) - top) * Size +
                          (min(max(left + k % Size, 0), width - 1) - left);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float value = in[k][i] * scale[i] + shift[i];
      if (k == 0 || value > best[i] || value != value) {
        best[i] = value;
        winner[i] = in[k][i];
        place[i] = here;
      }
    }
  }
  const unsigned bits = activate(best, relu);
  const int at = row * packs + column;
  y[at] = Pack<T>(best);
  if (Training) {
    unsigned all = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) all |= (bits >> i & 1 ? place[i] : 15) << 4 * i;
    open[at] = bits;
    winners[at] = Pack<T>(winner);
    places[at] = all;
  }
}

/// Sums of the gradient, and of it times x's distance from the mean. After pooling, `x` is the
/// winners alone: the other pixels have no gradient to add. The gradient is `dy` plus `more`, where
/// ReLU was open; it goes to `passed`. Those two may be null.
template <typename T>
__global__ void __launch_bounds__(kReduceThreads, 2)
    measure_backward(const Pack<T>* dy, const Pack<T>* more, const Pack<T>* x,
                     const unsigned char* open, int rows, int packs, const Pack<float>* stats,
                     float2* partials, Pack<T>* passed) {
  await_inputs();
  constexpr int kHalf = kRows / 2;  // Of two tensors.
  const Pack<float> mean = stats[kMean * packs + this_column()];
  const int step = gridDim.x * blockDim.y;
  float sum[8] = {}, dot[8] = {};
  for (int row = rows - 1 - (blockIdx.x * blockDim.y + threadIdx.y); row >= 0;
       row -= kHalf * step) {
    Pack<T> grad[kHalf], other[kHalf] = {}, in[kHalf];
    unsigned bits[kHalf];
#pragma unroll
    for (int r = 0; r < kHalf; ++r) {
      const int at = max(row - r * step, 0) * packs + this_column();
      grad[r] = dy[at];
      if (more) other[r] = more[at];
      in[r] = x[at];
      bits[r] = row - r * step >= 0 ? open[at] : 0;
    }
#pragma unroll
    for (int r = 0; r < kHalf; ++r) {
      float g[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        g[i] = bits[r] >> i & 1 ? grad[r][i] + other[r][i] : 0;
        sum[i] += g[i];
        dot[i] += g[i] * (in[r][i] - mean[i]);
      }
      if (passed && row - r * step >= 0)
        passed[(row - r * step) * packs + this_column()] = Pack<T>(g);
    }
  }
  write_partials(sum, dot, partials);
}

/// The gradients of gamma and beta, and `slopes`.
__global__ void finish_backward(const float2* partials, int blocks, int rows, const float* stats,
                                float* dgamma, float* dbeta, float* slopes) {
  await_inputs();
  const int c = this_channel(), channels = gridDim.x * blockDim.y;
  const float scale = stats[kScale * channels + c], mean = stats[kMean * channels + c];
  const float inv_std = stats[kInvStd * channels + c];
  const double2 total = sum_partials(partials, blocks);
  if (threadIdx.x > 0) return;
  const float sum = total.x, dot = total.y, of_x = -scale * inv_std * inv_std * dot / rows;
  dgamma[c] = dot * inv_std;
  dbeta[c] = sum;
  slopes[kOfDy * channels + c] = scale;
  slopes[kOfX * channels + c] = of_x;
  slopes[kOffset * channels + c] = -scale * sum / rows - of_x * mean;
}

struct Slopes {
  Pack<float> of_dy, of_x, offset;

  __device__ Slopes(const Pack<float>* slopes, int packs)
      : of_dy(slopes[kOfDy * packs + this_column()]),
        of_x(slopes[kOfX * packs + this_column()]),
        offset(slopes[kOffset * packs + this_column()]) {}

  template <typename T>
  __device__ Pack<T> dx(const float (&dy)[8], const Pack<T>& x) const {
    float out[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) out[i] = dy[i] * of_dy[i] + (x[i] * of_x[i] + offset[i]);
    return Pack<T>(out);
  }
};

/// The gradient of `apply`.
template <typename T>
__global__ void apply_backward(const Pack<T>* dy, const Pack<T>* x, const unsigned char* open,
                               int rows, int packs, const Pack<float>* slopes, Pack<T>* dx) {
  await_inputs();
  const int first = blockIdx.x * blockDim.y * kRows + threadIdx.y, column = this_column();
  Pack<T> grad[kRows], in[kRows];
  unsigned bits[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const int at = min(first + r * blockDim.y, rows - 1) * packs + column;
    grad[r] = dy[at];
    in[r] = x[at];
    bits[r] = open[at];
  }
  const Slopes slope(slopes, packs);
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const int row = first + r * blockDim.y;
    if (row >= rows) return;
    float g[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) g[i] = bits[r] >> i & 1 ? grad[r][i] : 0;
    dx[row * packs + column] = slope.dx(g, in[r]);
  }
}

/// The gradient of `apply_pool`. A thread does a cell of 2x2 pixels, which one window covers, or
/// four when they overlap.
template <typename T, int Size>
__global__ void apply_pool_backward(const Pack<T>* dy, const Pack<T>* x, const unsigned* places,
                                    int height, int width, int out_height, int out_width, int cells,
                                    int packs, const Pack<float>* slopes, Pack<T>* dx) {
  await_inputs();
  constexpr int kSpan = Size - 1;
  const int cell = blockIdx.x * blockDim.y + threadIdx.y, column = this_column();
  if (cell >= cells) return;
  const int across = (width + 1) / 2, down = (height + 1) / 2;
  const int cx = cell % across, cy = cell / across % down, image = cell / (across * down);

  Pack<T> grad[kSpan * kSpan] = {}, in[4];
  unsigned place[kSpan * kSpan];
#pragma unroll
  for (int w = 0; w < kSpan * kSpan; ++w) {
    const int oy = cy + w / kSpan, ox = cx + w % kSpan;
    const int at = ((image * out_height + oy) * out_width + ox) * packs + column;
    place[w] = ~0U;
    if (oy < out_height && ox < out_width) grad[w] = dy[at], place[w] = places[at];
  }
  int at[4];
#pragma unroll
  for (int p = 0; p < 4; ++p) {
    const int iy = 2 * cy + p / 2, ix = 2 * cx + p % 2;
    at[p] = iy < height && ix < width ? ((image * height + iy) * width + ix) * packs + column : -1;
    in[p] = x[max(at[p], 0)];
  }
  const Slopes slope(slopes, packs);
#pragma unroll
  for (int p = 0; p < 4; ++p) {
    float g[8] = {};
#pragma unroll
    for (int w = 0; w < kSpan * kSpan; ++w) {
      const int ky = p / 2 - 2 * (w / kSpan) + Size - 2, kx = p % 2 - 2 * (w % kSpan) + Size - 2;
      if (ky < 0 || kx < 0) continue;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        if ((place[w] >> 4 * i & 15) == ky * Size + kx) g[i] += grad[w][i];
      }
    }
    if (at[p] >= 0) dx[at[p]] = slope.dx(g, in[p]);
  }
}
