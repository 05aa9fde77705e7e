// Gathers each Window x Window patch of a picture with few channels into one pixel with many.
// Tensor cores want at least 16 channels, which a first layer's 1 or 3 become this way.
#include "common.cuh"

/// `x` is channels-last. A thread writes one pack; channels past the patch, and padding, are 0.
template <typename In, typename Out, int Channels, int Window>
__global__ void gather_patches(const In* x, int height, int width, int stride, int padding,
                               int out_height, int out_width, int count, Pack<Out>* patches) {
  await_inputs();
  constexpr int kLine = Window * Channels, kPacks = (Window * kLine + 7) / 8;
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= count) return;
  const int pixel = at / kPacks, line = pixel / out_width, image = line / out_height;
  const int top = (line - image * out_height) * stride - padding;
  const int left = ((pixel - line * out_width) * stride - padding) * Channels;
  x += image * height * width * Channels;

  float values[8];
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int k = at % kPacks * 8 + i, y = top + k / kLine, across = left + k % kLine;
    const bool inside =
        k < Window * kLine && unsigned(y) < height && unsigned(across) < width * Channels;
    values[i] = inside ? float(x[y * width * Channels + across]) : 0;
  }
  patches[at] = Pack<Out>(values);
}
