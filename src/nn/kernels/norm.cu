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
__device__ int this_thread() { return threadIdx.y * blockDim.x + threadIdx.x; }
__device__ int this_channel() { return blockIdx.y * blockDim.x * 8 + this_thread(); }

/// Sums the rows of a matrix that has two floats for each of the block's channels. Thread `c`
/// gets channel `c`.
__device__ float2 sum_rows(const float4* matrix, int rows) {
  __shared__ float4 parts[kReduceThreads];
  const int width = blockDim.x * 4, count = blockDim.y / 4, t = this_thread();
  if (t < width * count) {
    float4 sum = {};
#pragma unroll 8
    for (int i = t; i < rows * width; i += width * count) {
      const float4 v = matrix[i];
      sum = {sum.x + v.x, sum.y + v.y, sum.z + v.z, sum.w + v.w};
    }
    parts[t] = sum;
  }
  __syncthreads();
  float2 total = {};
  if (t < width * 2) {
#pragma unroll 8
    for (int i = 0; i < count; ++i) {
      const float2 v = reinterpret_cast<const float2*>(parts)[i * width * 2 + t];
      total = {total.x + v.x, total.y + v.y};
    }
  }
  return total;
}

/// Sums `a` and `b` over the whole grid, always in the same order. Each block leaves its part in
/// `partials` and draws a ticket; the last one adds them up. True for one thread a channel.
__device__ bool sum_grid(const float (&a)[8], const float (&b)[8], float2* partials,
                         unsigned* tickets, float2& total) {
  __shared__ float4 own[kReduceThreads * 4];
  __shared__ bool last;
  const int channels = blockDim.x * 8, t = this_thread();
#pragma unroll
  for (int i = 0; i < 4; ++i) own[t * 4 + i] = {a[2 * i], b[2 * i], a[2 * i + 1], b[2 * i + 1]};
  __syncthreads();
  total = sum_rows(own, blockDim.y);
  partials += blockIdx.y * gridDim.x * channels;
  if (t < channels) partials[blockIdx.x * channels + t] = total;
  __syncthreads();
  if (t == 0) {
    __threadfence();
    last = atomicInc(tickets + blockIdx.y, gridDim.x - 1) == gridDim.x - 1;  // Wraps to 0.
    __threadfence();
  }
  __syncthreads();
  if (!last) return false;
  total = sum_rows(reinterpret_cast<const float4*>(partials), gridDim.x);
  return t < channels;
}

/// Fills `stats` from the batch, and moves the running statistics towards it.
template <typename T>
__global__ void __launch_bounds__(kReduceThreads, 2)
    measure(const Pack<T>* x, int rows, int packs, float2* partials, unsigned* tickets,
            const float* gamma, const float* beta, float* running_mean, float* running_var,
            long long* batches, float momentum, float eps, float* stats) {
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
  float2 total;
  if (!sum_grid(sum, squares, partials, tickets, total)) return;

  const int c = this_channel(), channels = packs * 8;
  const float offset = total.x / rows;
  const float mean = reinterpret_cast<const T*>(x)[c] + offset;
  const float var = fmaxf(total.y / rows - offset * offset, 0);
  const float inv_std = rsqrtf(var + eps), scale = gamma[c] * inv_std;
  const float shift = beta[c] - mean * scale, old_mean = running_mean[c], old_var = running_var[c];
  stats[kScale * channels + c] = scale;
  stats[kShift * channels + c] = shift;
  stats[kMean * channels + c] = mean;
  stats[kInvStd * channels + c] = inv_std;
  if (!isfinite(total.y)) return;
  running_mean[c] = old_mean + momentum * (mean - old_mean);
  running_var[c] = old_var + momentum * (var * rows / (rows - 1) - old_var);
  if (c == 0) atomicAdd(reinterpret_cast<unsigned long long*>(batches), 1);
}

/// Applies ReLU, if asked. Returns a bit for each channel that lets the gradient through.
__device__ unsigned activate(float (&values)[8], bool relu) {
  unsigned open = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const bool shut = relu && values[i] <= 0;  // Written so that NaN stays NaN.
    values[i] = shut ? 0 : values[i];
    open |= unsigned(!shut) << i;
  }
  return open;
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

/// The gradients of gamma and beta, and `slopes`. After pooling, `x` is the winners alone: the
/// other pixels, of `count` in all, have no gradient to add.
template <typename T>
__global__ void __launch_bounds__(kReduceThreads, 2)
    measure_backward(const Pack<T>* dy, const Pack<T>* x, const unsigned char* open, int rows,
                     int packs, float2* partials, unsigned* tickets, int count, const float* stats,
                     float* dgamma, float* dbeta, float* slopes) {
  await_inputs();
  constexpr int kHalf = kRows / 2;  // Of two tensors.
  const Pack<float> mean =
      reinterpret_cast<const Pack<float>*>(stats)[kMean * packs + this_column()];
  const int step = gridDim.x * blockDim.y;
  float sum[8] = {}, dot[8] = {};
  for (int row = rows - 1 - (blockIdx.x * blockDim.y + threadIdx.y); row >= 0;
       row -= kHalf * step) {
    Pack<T> grad[kHalf], in[kHalf];
    unsigned bits[kHalf];
#pragma unroll
    for (int r = 0; r < kHalf; ++r) {
      const int at = max(row - r * step, 0) * packs + this_column();
      grad[r] = dy[at];
      in[r] = x[at];
      bits[r] = row - r * step >= 0 ? open[at] : 0;
    }
#pragma unroll
    for (int r = 0; r < kHalf; ++r) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const float g = bits[r] >> i & 1 ? grad[r][i] : 0;
        sum[i] += g;
        dot[i] += g * (in[r][i] - mean[i]);
      }
    }
  }
  float2 total;
  if (!sum_grid(sum, dot, partials, tickets, total)) return;

  const int c = this_channel(), channels = packs * 8;
  const float scale = stats[kScale * channels + c], inv_std = stats[kInvStd * channels + c];
  const float of_x = -scale * inv_std * inv_std * total.y / count;
  const float offset = -scale * total.x / count - of_x * stats[kMean * channels + c];
  dgamma[c] = total.y * inv_std;
  dbeta[c] = total.x;
  slopes[kOfDy * channels + c] = scale;
  slopes[kOfX * channels + c] = of_x;
  slopes[kOffset * channels + c] = offset;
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

/// The gradients of `apply`. `dresidual` may be null.
template <typename T>
__global__ void apply_backward(const Pack<T>* dy, const Pack<T>* x, const unsigned char* open,
                               int rows, int packs, const Pack<float>* slopes, Pack<T>* dx,
                               Pack<T>* dresidual) {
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
    if (dresidual) dresidual[row * packs + column] = Pack<T>(g);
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
