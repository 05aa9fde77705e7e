// Crop, shift, flip and normalise, for one pixel. The CPU and the GPU both compile this file.
#pragma once

#ifdef __CUDACC__
#define KINDLING_ANYWHERE __device__
#else
#include <cmath>
#define KINDLING_ANYWHERE
#endif

// NOLINTBEGIN(modernize-avoid-c-arrays): NVRTC has no std::array.
namespace kindling {

constexpr int kDrawsPerImage = 7;

struct Augmentation {
  int stored;  ///< Side of the stored image.
  int size;    ///< Side of the result.
  int channels;
  int flip;
  int shift;
  float min_area;
  float scale[3];  ///< Normalises a byte: value * scale + offset.
  float offset[3];
};

/// What one image's random draws, each from 0 to 1, decide.
struct View {
  float left, top, step_x, step_y;
  int shift_x, shift_y;
  bool flipped;

  KINDLING_ANYWHERE View(const Augmentation& a, const float* draws) {
    const auto stored = static_cast<float>(a.stored);
    float width = stored;
    float height = stored;
    if (a.min_area < 1) {
      const float area = a.min_area + (1 - a.min_area) * draws[0];
      const float aspect = powf(4.F / 3, 2 * draws[1] - 1);
      width = stored * fminf(sqrtf(area * aspect), 1);
      height = stored * fminf(sqrtf(area / aspect), 1);
    }
    left = (stored - width) * draws[2];
    top = (stored - height) * draws[3];
    step_x = width / static_cast<float>(a.size);
    step_y = height / static_cast<float>(a.size);
    const auto choices = static_cast<float>(2 * a.shift + 1);
    shift_x = static_cast<int>(draws[4] * choices) - a.shift;
    shift_y = static_cast<int>(draws[5] * choices) - a.shift;
    flipped = a.flip != 0 && draws[6] < 0.5F;
  }
};

/// The two stored pixels around a place, and the weight of the second.
struct Between {
  int low, high;
  float weight;

  KINDLING_ANYWHERE Between(float start, float step, int index, int stored) {
    const float centre = start + (static_cast<float>(index) + 0.5F) * step - 0.5F;
    const auto last = static_cast<float>(stored - 1);
    const float from_first = centre < 0 ? 0 : centre;
    const float at = from_first < last ? from_first : last;
    low = static_cast<int>(at);
    high = low + 1 < stored ? low + 1 : low;
    weight = at - static_cast<float>(low);
  }

  KINDLING_ANYWHERE float mix(float first, float second) const {
    return first + weight * (second - first);
  }
};

/// Writes the channels of result pixel (x, y). What a shift uncovers is black.
template <typename T>
KINDLING_ANYWHERE void augment_pixel(const Augmentation& a, const View& view,
                                     const unsigned char* image, int x, int y, T* out) {
  x = (view.flipped ? a.size - 1 - x : x) + view.shift_x;
  y += view.shift_y;
  const bool inside = x >= 0 && x < a.size && y >= 0 && y < a.size;
  const Between across(view.left, view.step_x, x, a.stored);
  const Between down(view.top, view.step_y, y, a.stored);
  for (int c = 0; c < 3 && c < a.channels; ++c) {
    const auto line = [&](int row) {
      return across.mix(image[(row * a.stored + across.low) * a.channels + c],
                        image[(row * a.stored + across.high) * a.channels + c]);
    };
    const float value = inside ? down.mix(line(down.low), line(down.high)) : 0;
    out[c] = T(value * a.scale[c] + a.offset[c]);
  }
}

}  // namespace kindling
// NOLINTEND(modernize-avoid-c-arrays)
