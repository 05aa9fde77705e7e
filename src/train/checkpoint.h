// last.safetensors: the model, with all that a run needs to go on as if it had never stopped.
#pragma once

#include <kindling/train/run_folder.h>
#include <kindling/train/stepper.h>

namespace kindling {

/// A copy on the host, which another thread can write while training goes on.
class Checkpoint {
 public:
  Checkpoint(const Job& job, const Stepper& stepper, Progress progress);

  /// With `is_best`, also writes the model alone as best.safetensors. Throws Error, and leaves the
  /// folder as it was, if a weight is not finite.
  void write(const RunFolder& folder, bool is_best) const;

  static Progress restore(const RunFolder& folder, const Job& job, const Stepper& stepper);

 private:
  Tensors model_;
  Tensors training_;
  Metadata metadata_;
  Progress progress_;
};

/// Throws the Error of a run that has diverged, unless `value` is finite.
void require_finite(double value, const std::string& what);

}  // namespace kindling
