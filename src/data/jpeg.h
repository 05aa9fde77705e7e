// JPEG, straight through libjpeg-turbo. OpenCV would only print that a file is damaged.
#pragma once

#include <opencv2/core/mat.hpp>

#include <string_view>

namespace kindling {

/// 8-bit BGR as stored, with each side divided by `shrink`: 1, 2, 4 or 8. Throws Error wherever
/// libjpeg would have to make pixels up. Prints nothing.
cv::Mat decode_jpeg(std::string_view file, int shrink);

}  // namespace kindling
