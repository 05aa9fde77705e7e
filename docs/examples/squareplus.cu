// The kernels of squareplus. T is float, bf16 or fp16; the arithmetic is in float.
#include "common.cuh"

template <typename T>
__global__ void forward(const T* x, int count, T* y) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float value = x[i];
  y[i] = T((value + sqrtf(value * value + 4)) / 2);
}

template <typename T>
__global__ void backward(const T* x, const T* grad_y, int count, T* grad_x) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float value = x[i];
  grad_x[i] = T(float(grad_y[i]) * (1 + value * rsqrtf(value * value + 4)) / 2);
}
