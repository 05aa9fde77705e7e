// Brings a batch's slots to the GPU as a kernel's argument. A copy would stall the stream for as
// long as three kernels take.

struct Slots {
  int values[1000];  // Also in loader.cpp.
};

__global__ void store_slots(const Slots slots, long long* out) {
  out[threadIdx.x] = slots.values[threadIdx.x];
}
