// Softmax cross-entropy with label smoothing. A warp does one row of logits.
#include "common.cuh"

/// Writes each row's loss, and the gradient of their mean. A label out of range gives NaN.
template <typename T>
__global__ void cross_entropy(const T* logits, const long long* labels, int rows, int classes,
                              float smoothing, float* losses, float* grads) {
  await_inputs();
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  logits += row * classes;
  const long long label = labels[row];

  float top = logits[0];
  for (int c = threadIdx.x; c < classes; c += 32) top = fmaxf(top, logits[c]);
  for (int lane = 16; lane > 0; lane /= 2) top = fmaxf(top, __shfl_xor_sync(~0U, top, lane));
  float total = 0;
  for (int c = threadIdx.x; c < classes; c += 32) total += expf(logits[c] - top);
  const float log_total = logf(warp_sum(total));

  float loss = label >= 0 && label < classes ? 0 : nanf("");
  for (int c = threadIdx.x; c < classes; c += 32) {
    const float wanted = smoothing / classes + (c == label ? 1 - smoothing : 0);
    const float log_p = logits[c] - top - log_total;
    if (wanted > 0) loss -= wanted * log_p;
    grads[row * classes + c] = (expf(log_p) - wanted) / rows;
  }
  loss = warp_sum(loss);
  if (threadIdx.x == 0) losses[row] = loss;
}
