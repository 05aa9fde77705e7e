// A close look at a finished run, for its report.
#pragma once

#include <kindling/train/job.h>
#include <kindling/train/record.h>

namespace kindling {

/// Adds to `record` the current batch of `train` as pictures and, for a classifier, the confusion
/// matrix and the worst mistakes on what remains of `val`.
void review(const Job& job, Loader& train, Loader& val, RunRecord& record);

}  // namespace kindling
