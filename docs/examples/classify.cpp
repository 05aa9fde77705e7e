// A program of your own that calls a trained model. Usage: classify MODEL IMAGE
#include <kindling/data/image.h>
#include <kindling/infer/predictor.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: classify MODEL IMAGE");
  const cv::Mat image = kindling::read_image(argv[2]);  // Or a camera's frame, or a region of one.

  const kindling::Predictor predictor(argv[1]);
  const kindling::Prediction best = predictor.predict(image).front();
  std::cout << best.label << ' ' << best.probability << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
