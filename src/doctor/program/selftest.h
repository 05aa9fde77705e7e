// The doctor's two jobs. Each returns the exit status.
#pragma once

#include <kindling/doctor/program/options.h>

namespace kindling::doctor {

/// Diagnoses, sets up, runs the proofs and reports.
int selftest(const Options& options);

/// For CMake: prints the LibTorch build to fetch, unless it cannot drive this machine's GPU.
int print_choice(const Options& options);

}  // namespace kindling::doctor
