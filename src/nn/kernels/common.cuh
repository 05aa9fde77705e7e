// What all kernels share: the 16-bit number types, and 16-byte packs of them.
// The kernels include no CUDA header, so NVRTC needs no toolkit and compiles each in a moment.
#pragma once

struct bf16 {
  unsigned short bits;
  bf16() = default;
  __device__ explicit bf16(float value) {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  }
  __device__ operator float() const { return __uint_as_float(unsigned(bits) << 16); }
};

struct fp16 {
  unsigned short bits;
  fp16() = default;
  __device__ explicit fp16(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  __device__ operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

/// Eight neighbouring channels, moved to and from memory as one.
template <typename T>
struct alignas(16) Pack {
  unsigned words[4];

  Pack() = default;
  __device__ explicit Pack(const float (&values)[8]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) words[i] = pair(values[2 * i], values[2 * i + 1]);
  }
  __device__ float operator[](int i) const {
    T value;
    value.bits = words[i / 2] >> (i % 2 * 16);
    return value;
  }
  __device__ static unsigned pair(float low, float high) {
    return T(low).bits | unsigned(T(high).bits) << 16;
  }
};

#if __CUDA_ARCH__ >= 800
template <>
__device__ inline unsigned Pack<bf16>::pair(float low, float high) {
  unsigned word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}
#endif

template <>
struct alignas(16) Pack<float> {
  float values[8];

  Pack() = default;
  __device__ explicit Pack(const float (&from)[8]) {
#pragma unroll
    for (int i = 0; i < 8; ++i) values[i] = from[i];
  }
  __device__ float operator[](int i) const { return values[i]; }
};

/// Applies ReLU, if asked. Returns a bit for each channel that lets the gradient through.
__device__ inline unsigned activate(float (&values)[8], bool relu) {
  unsigned open = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const bool shut = relu && values[i] <= 0;  // Written so that NaN stays NaN.
    values[i] = shut ? 0 : values[i];
    open |= unsigned(!shut) << i;
  }
  return open;
}

/// The sum over a warp's lanes, or over those that are a multiple of `apart` from this one.
template <typename T>
__device__ T warp_sum(T value, int apart = 1) {
#pragma unroll
  for (int lane = 16; lane >= apart; lane /= 2) value += __shfl_xor_sync(~0U, value, lane);
  return value;
}

/// The first line of a kernel that is launched with `early`. From Hopper on, such a kernel is
/// scheduled while the one before it still runs, which hides its launch; here it waits its turn.
__device__ inline void await_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
