// Stored bytes to a model's input, in one pass. The blocks of one blockIdx.x share an image.
#include "augment.cuh"
#include "common.cuh"

/// `draws` is null where nothing is random.
template <typename T>
__global__ void augment(const unsigned char* images, const float* draws, kindling::Augmentation a,
                        T* out) {
  await_inputs();
  const long long n = blockIdx.x;
  float own[kindling::kDrawsPerImage] = {};
#pragma unroll
  for (int i = 0; i < kindling::kDrawsPerImage; ++i) {
    if (draws) own[i] = draws[n * kindling::kDrawsPerImage + i];
  }
  const kindling::View view(a, own);
  images += n * a.stored * a.stored * a.channels;
  out += n * a.size * a.size * a.channels;
#pragma unroll 2
  for (int i = blockIdx.y * blockDim.x + threadIdx.x; i < a.size * a.size;
       i += gridDim.y * blockDim.x) {
    kindling::augment_pixel(a, view, images, i % a.size, i / a.size, out + i * a.channels);
  }
}
