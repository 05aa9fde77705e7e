// The pieces of the report: text, pictures and charts as HTML.
#pragma once

#include <kindling/train/record.h>

#include <string>
#include <string_view>

namespace kindling::report {

/// Safe between tags and inside a quoted attribute.
std::string escaped(std::string_view words);

/// An <img> with a thumbnail of `image` inside it.
std::string picture(const cv::Mat& image);

/// A chart for each measure in the history. `train_loss` and `val_loss` share one.
std::string charts(const RunRecord& run);

}  // namespace kindling::report
