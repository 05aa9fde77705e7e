// Where and in which precision a job runs.
#pragma once

#include <kindling/config/config.h>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>
#include <c10/core/Stream.h>

#include <future>
#include <string>

namespace kindling {

/// `auto`, `cpu`, `cuda` or `cuda:N`. It never falls back to the CPU in silence: where there is any
/// sign of an NVIDIA GPU that cannot be used, it throws Error with the doctor's finding.
c10::Device choose_device(const std::string& name);

/// `choose_device` on another thread, which also loads cuDNN. That takes long enough to
/// read a data set or a model meanwhile.
std::future<c10::Device> start_device(const std::string& name);

/// `auto` is bf16 from capability 8.0, fp16 on older GPUs with tensor cores, and otherwise fp32.
/// fp32 means all of its bits: choosing it on a GPU turns cuDNN's TF32 off for the process.
c10::ScalarType choose_precision(Precision precision, c10::Device device);
Precision best_precision(int capability, const std::string& gpu_name);

/// A stream for one job's work. Graphs cannot be captured on a GPU's default stream.
c10::Stream job_stream(c10::Device device);

/// Such as "NVIDIA H100 (cuda:0), bf16".
std::string describe(c10::Device device, c10::ScalarType type);

/// Keeps the thread pools of LibTorch and OpenCV within a container's CPU quota.
void limit_threads();

}  // namespace kindling
