// The self-test's own kernel: small enough that only the machine can be at fault.

__global__ void square_and_count(const float* x, int count, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] * x[i] + i;
}
