// Hopper's asynchronous copies and matrix instructions. NVIDIA's PTX manual has the layouts, under
// "Asynchronous Warpgroup Level Matrix Multiply-Accumulate".
#pragma once

#include "common.cuh"

using Unit = Pack<bf16>;  // Shared memory is counted in these 16 bytes.

/// Starts a copy into shared memory: of `from[index]` if that is `present`, else of zeros. In rows
/// of several units, these are swizzled, so that the same unit of eight rows is in different banks.
template <int RowUnits = 1>
__device__ void start_copy(Unit* to, const Unit* from, int index, bool present = true) {
  const unsigned address = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                   address ^ (address >> 3 & (RowUnits - 1) << 4)),
               "l"(from + (present ? index : 0)), "r"(present ? 16 : 0)
               : "memory");
}

__device__ inline void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all but this thread's latest `Pending` groups, and shows them to the tensor cores.
template <int Pending>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0; fence.proxy.async.shared::cta;" ::"n"(Pending) : "memory");
}

/// This thread's group of four warps, in a way that the compiler knows to be uniform.
__device__ inline int this_warpgroup() { return __shfl_sync(~0U, threadIdx.x / 128, 0); }

__device__ inline void sync_warpgroup(int group) {
  asm volatile("bar.sync %0, 128;" ::"r"(group + 1) : "memory");
}

/// Describes a matrix that `start_copy<RowUnits>` wrote. Its rows follow each other, and `beside`
/// units on is what continues them to the right. Adding n to the result moves the matrix by n
/// units.
template <int RowUnits>
__device__ unsigned long long matrix(const Unit* start, int beside = 0) {
  constexpr unsigned long long kSwizzle = RowUnits == 8   ? 1
                                          : RowUnits == 4 ? 2
                                          : RowUnits == 2 ? 3
                                                          : 0;
  const unsigned address = unsigned(__cvta_generic_to_shared(start)) >> 4 & 0x3FFF;
  return address | beside << 16 | 8ULL * RowUnits << 32 | kSwizzle << 62;
}

// The instruction names each of its registers, so each width is spelt out.
// clang-format off
#define NAMES_16 "%2,%3,%4,%5,%6,%7,%8,%9"
#define NAMES_32 NAMES_16 ",%10,%11,%12,%13,%14,%15,%16,%17"
#define NAMES_64 NAMES_32 ",%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33"
#define NAMES_96 NAMES_64 ",%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49"
#define NAMES_192 NAMES_96 ",%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65" \
                           ",%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81" \
                           ",%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97"
#define SUMS_16(d) "+f"((d)[0]), "+f"((d)[1]), "+f"((d)[2]), "+f"((d)[3]), \
                   "+f"((d)[4]), "+f"((d)[5]), "+f"((d)[6]), "+f"((d)[7])
#define SUMS_32(d) SUMS_16(d), SUMS_16(d + 8)
#define SUMS_64(d) SUMS_32(d), SUMS_32(d + 16)
#define SUMS_96(d) SUMS_64(d), SUMS_32(d + 32)
#define SUMS_192(d) SUMS_96(d), SUMS_96(d + 48)
#define MULTIPLY(n, transposed)                                                                  \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.bf16.bf16 {" NAMES_##n "}, %0, %1," \
               "1, 1, 1, " #transposed ", " #transposed ";" : "+l"(a), "+l"(b), SUMS_##n(values))
#define WIDTH(n) if constexpr (N == n) { if constexpr (Transposed) MULTIPLY(n, 1); else MULTIPLY(n, 0); }
// clang-format on

/// A 64 x N matrix of sums, spread over a warpgroup.
template <int N>
struct Sums {
  float values[N / 2] = {};

  /// A thread holds rows `row(0)` and `row(1)`: of each eight columns, the pair number `pair()`.
  static __device__ int row(int half) {
    return threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4 + 8 * half;
  }
  static __device__ int pair() { return threadIdx.x % 4; }
  __device__ float& at(int half, int eight, int i) { return values[4 * eight + 2 * half + i]; }

  __device__ void begin() {
    pin();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  }

  /// Starts adding a [64 x 16] times b [16 x N]. Rows run along the 16, or if Transposed across.
  template <bool Transposed>
  __device__ void add_product(unsigned long long a, unsigned long long b){
      WIDTH(16) WIDTH(32) WIDTH(64) WIDTH(96) WIDTH(192)}

  __device__ void commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  __device__ void await() {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin();
  }

  /// Keeps the compiler from moving any use of the values across this point.
  __device__ void pin() {
#pragma unroll
    for (float& value : values) asm volatile("" : "+f"(value)::"memory");
  }
};
