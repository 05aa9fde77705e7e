// Faults that show only once LibTorch is loaded and at work.
#pragma once

#include <string>

#include <kindling/doctor/check.h>

namespace kindling::doctor {

/// The failed check `id`, with the cause and the fix for an error from LibTorch, a CUDA library or
/// the loader. An unknown error still gets a next step.
Check explain_failure(const std::string& id, const std::string& error_text);

/// Where each CUDA library in this process came from. Call it after a convolution, because cuDNN
/// loads its parts late.
Check loaded_libraries();

/// The same, for the text of a /proc/PID/maps.
Check judge_libraries(const std::string& maps);

}  // namespace kindling::doctor
