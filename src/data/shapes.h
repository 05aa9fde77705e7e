// Drawn images, for trying the trainer without a download.
#pragma once

#include <opencv2/core/mat.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace kindling {

/// Red or blue, disc or cross: a model that gets its channels swapped is always wrong.
std::vector<std::string> shape_classes();

/// 8-bit BGR. `seed` chooses place, size, shade, background and noise. Throws Error.
cv::Mat draw_shape(int64_t label, int side, uint64_t seed);

}  // namespace kindling
