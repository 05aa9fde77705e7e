// A whole set of small square images, in memory.
#pragma once

#include <cstdint>
#include <vector>

namespace kindling {

struct LabelledImages {
  int64_t side = 0;
  int64_t channels = 0;
  std::vector<uint8_t> pixels;  ///< N, H, W, C; gray or RGB.
  std::vector<int64_t> labels;
};

}  // namespace kindling
