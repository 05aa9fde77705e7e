// What must be known of an image file before it is decoded.
#pragma once

#include <cstdint>
#include <string_view>

namespace kindling {

enum class Transparency : uint8_t { none, straight, premultiplied };

struct ImageHeader {
  std::string_view format;  ///< JPEG, PNG, WebP, TIFF, BMP or PNM.
  int64_t width = 0;
  int64_t height = 0;
  int64_t orientation = 1;  ///< EXIF's, from 1 to 8, where the decoder does not apply it.
  Transparency transparency = Transparency::none;  ///< Of the pixels as OpenCV returns them.
  int64_t transparent_gray = -1;                   ///< A gray PNG's one transparent level.
  std::string_view profile = {};                   ///< A PNG's whole iCCP chunk, in the file.
};

/// Allocates nothing. Throws Error for another format, and for a file that is cut short.
ImageHeader read_image_header(std::string_view file);

}  // namespace kindling
