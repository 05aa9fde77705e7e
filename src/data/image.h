// Image files, decoded as a viewer shows them. docs/images.md has the rules.
#pragma once

#include <opencv2/core/mat.hpp>

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace kindling {

/// A larger image is refused from its header, before anything is allocated.
inline constexpr int64_t max_image_pixels = 120'000'000;

/// 8-bit BGR, upright, with transparency over white. With `min_side`, a large JPEG is decoded at
/// a reduced scale that keeps its short side at twice that or more. Safe from several threads.
/// Throws Error with the reason alone: the caller adds the path.
cv::Mat decode_image(std::string_view bytes, int min_side = 0);
cv::Mat read_image(const std::filesystem::path& path, int min_side = 0);

/// Gray, BGR or BGRA of 8 or 16 bits, as 8-bit BGR. That may be `image` itself, with its gaps
/// between rows. Throws Error.
cv::Mat to_bgr8(const cv::Mat& image);

}  // namespace kindling
