// A classifier's head: the average over all pixels, then a linear layer, in floats.
// For a small one the time goes to launches, so each direction is one kernel of 16 warps.
#include "common.cuh"

/// Block (n, i) does outputs 16i to 16i + 15 of image n. `pooled` is kept for the gradient.
template <typename T, int Pixels, int Channels, int Outputs>
__global__ void head(const T* x, const float* weight, const float* bias, float* pooled, T* y) {
  __shared__ float means[Channels];
  await_inputs();
  const int n = blockIdx.x;
  for (int c = threadIdx.y * 32 + threadIdx.x; c < Channels; c += 32 * 16) {
    float sum = 0;
#pragma unroll
    for (int p = 0; p < Pixels; ++p) sum += x[(n * Pixels + p) * Channels + c];
    means[c] = sum / Pixels;
    if (blockIdx.y == 0) pooled[n * Channels + c] = means[c];
  }
  __syncthreads();
  const int k = blockIdx.y * 16 + threadIdx.y;
  if (k >= Outputs) return;
  float sum = threadIdx.x == 0 ? bias[k] : 0;
#pragma unroll 16
  for (int first = 0; first < Channels; first += 32) {
    const int c = first + threadIdx.x;
    if (c < Channels) sum += means[c] * weight[k * Channels + c];
  }
  sum = warp_sum(sum);
  if (threadIdx.x == 0) y[n * Outputs + k] = T(sum);
}

/// The first blocks each do 32 channels of one output's weights, with its bias as one channel more.
/// The last `images` blocks each do one image's dx.
template <typename T, int Pixels, int Channels, int Outputs>
__global__ void head_backward(const T* dy, const float* pooled, const float* weight, int images,
                              T* dx, float* dweight, float* dbias) {
  await_inputs();
  const int n = int(blockIdx.x) - int(gridDim.x - images);
  if (n >= 0) {
    for (int c = threadIdx.y * 32 + threadIdx.x; c < Channels; c += 32 * 16) {
      float sum = 0;
#pragma unroll 16
      for (int k = 0; k < Outputs; ++k) sum += dy[n * Outputs + k] * weight[k * Channels + c];
      for (int p = 0; p < Pixels; ++p) dx[(n * Pixels + p) * Channels + c] = T(sum / Pixels);
    }
    return;
  }

  __shared__ float of_warps[16][32];
  const int k = blockIdx.x % Outputs, c = blockIdx.x / Outputs * 32 + threadIdx.x;
  float sum = 0;
#pragma unroll 16
  for (int i = threadIdx.y; i < images; i += 16) {
    sum += dy[i * Outputs + k] * (c < Channels ? pooled[i * Channels + c] : 1);
  }
  of_warps[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y > 0) return;
  for (int warp = 1; warp < 16; ++warp) sum += of_warps[warp][threadIdx.x];
  if (c < Channels) dweight[k * Channels + c] = sum;
  if (c == Channels) dbias[k] = sum;
}
