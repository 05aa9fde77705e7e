// What a program should know about the machine before it starts work.
#pragma once

#include <cstdint>
#include <optional>

#include <kindling/doctor/check.h>

namespace kindling::doctor {

/// Why LibTorch sees no GPU. Empty if nothing hints at an NVIDIA GPU and none was `demanded`.
std::optional<Check> explain_missing_gpu(bool demanded);

/// The cores that this process may use, given its affinity and its cgroup's quota.
int usable_cpus();

/// The bytes of memory still available, given the cgroup's limit.
int64_t usable_memory();

}  // namespace kindling::doctor
