// Judges the state of the machine and its GPUs, at rest and under load.
#pragma once

#include <string>
#include <vector>

#include <kindling/doctor/check.h>
#include <kindling/doctor/facts.h>

namespace kindling::doctor {

Check judge_system(const Machine& machine);

/// Whether each GPU is free to take work.
std::vector<Check> judge_availability(const Nvml& nvml);

/// Each GPU's ECC errors, PCIe link and throttling, from samples taken during a test.
std::vector<Check> judge_health(const std::vector<Nvml>& samples);

/// "61 C, 1980 MHz, 412 W"
std::string describe_load(const Reading& reading);

}  // namespace kindling::doctor
