// Judges the NVIDIA driver: whether CUDA can reach a GPU, and if not, the one root cause.
#pragma once

#include <kindling/doctor/check.h>
#include <kindling/doctor/facts.h>

namespace kindling::doctor {

/// Whether anything suggests that this machine is meant to have an NVIDIA GPU.
bool hints_at_gpu(const Host& host);
bool hints_at_gpu(const Machine& machine);

/// The check "driver", for a machine whose GPU is wanted.
Check judge_driver(const Machine& machine);

/// Such as "580.65.06"; empty if nothing tells.
std::string driver_version(const Machine& machine);

/// The command that installs or upgrades the driver on this system.
std::string install_driver(const Host& host);

/// The command that takes `folder` off the loader's search path.
std::string drop_from_loader_path(const Host& host, const Path& folder);

}  // namespace kindling::doctor
