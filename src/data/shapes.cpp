// Drawn images, for trying the trainer without a download.
#include <kindling/data/shapes.h>

#include <kindling/config/error.h>

#include <opencv2/imgproc.hpp>

#include <random>

namespace kindling {

std::vector<std::string> shape_classes() {
  return {"red disc", "red cross", "blue disc", "blue cross"};
}

cv::Mat draw_shape(int64_t label, int side, uint64_t seed) {
  if (label < 0 || label > 3) throw Error("a shape's label is from 0 to 3, not ", label);
  if (side < 8) throw Error("shapes need a side of at least 8 pixels, not ", side);
  // cv::RNG's first draws are alike for neighbouring seeds, so the seed is mixed first.
  cv::RNG random(std::mt19937_64{seed}());
  const auto between = [&](int low, int high) { return random.uniform(low, high + 1); };

  cv::Mat image(side, side, CV_8UC3, cv::Scalar::all(between(20, 100)));
  cv::Scalar colour = cv::Scalar::all(between(20, 70));
  colour[label < 2 ? 2 : 0] = between(170, 230);
  const int radius = between(side / 4, side * 3 / 8);
  const cv::Point centre = {between(radius, side - 1 - radius), between(radius, side - 1 - radius)};
  if (label % 2 == 0) {
    cv::circle(image, centre, radius, colour, cv::FILLED);
  } else {
    for (const cv::Point arm : {cv::Point(radius, radius / 6), cv::Point(radius / 6, radius)}) {
      cv::rectangle(image, centre - arm, centre + arm, colour, cv::FILLED);
    }
  }
  cv::Mat noise(side, side, CV_8UC3);
  random.fill(noise, cv::RNG::UNIFORM, 0, 24);
  return image + noise;
}

}  // namespace kindling
