// The Predictor, on a model that was trained on the same device.
#include <kindling/data/shapes.h>
#include <kindling/infer/predictor.h>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <future>

#include "../support/checks.h"
#include "../support/runs.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

class Predicting : public testing::OnTarget {
 protected:
  Predictor trained() {
    Config config = testing::quick_config(GetParam());
    config.data.options = Options::from_yaml("{count: 800}");
    config.train.lr = 0.1;
    return Predictor(train(config, {.out = dir_.path() / "run"}).folder,
                     {.device = config.device, .tune = false});
  }

  testing::TempDir dir_;
};
FOR_EACH_DEVICE(Predicting);

TEST_P(Predicting, TakesAnyKindOfMat) {
  const Predictor predictor = trained();
  const cv::Mat image = draw_shape(2, 48, 1);
  const Ranking all = predictor.predict(image, 100);
  ASSERT_EQ(all.size(), 4U);
  EXPECT_EQ(all[0].label, shape_classes()[2]);
  EXPECT_NEAR(all[0].probability + all[1].probability + all[2].probability + all[3].probability, 1,
              1e-6);

  cv::Mat canvas(100, 100, CV_8UC3, cv::Scalar::all(255));
  const cv::Mat region = canvas(cv::Rect(7, 9, 48, 48));
  image.copyTo(region);
  cv::Mat opaque;
  cv::cvtColor(image, opaque, cv::COLOR_BGR2BGRA);
  cv::Mat deep;
  image.convertTo(deep, CV_16U, 257);
  for (const cv::Mat& same : {region, opaque, deep}) {
    EXPECT_EQ(predictor.predict(same)[0].probability, all[0].probability);
  }
  cv::Mat gray;
  cv::Mat gray_as_colour;
  cv::cvtColor(image, gray, cv::COLOR_BGR2GRAY);
  cv::cvtColor(gray, gray_as_colour, cv::COLOR_GRAY2BGR);
  EXPECT_EQ(predictor.predict(gray)[0].probability,
            predictor.predict(gray_as_colour)[0].probability);
  EXPECT_THROW(predictor.predict(cv::Mat()), Error);
}

TEST_P(Predicting, GivesEachThreadAndBatchItsOwnAnswer) {
  const Predictor predictor = trained();
  const Predictor on_cpu((dir_.path() / "run").string(), {.device = "cpu"});
  std::vector<std::future<void>> threads;
  for (const int count : {1, 3, 4, 21}) {
    threads.push_back(std::async(std::launch::async, [&, count] {
      for (int round = 0; round < 5; ++round) {
        std::vector<cv::Mat> images(count);
        for (int i = 0; i < count; ++i)
          images[i] = draw_shape((i + round) % 4, 32, 100 * count + i);
        const auto rankings = predictor.predict(images);
        for (int i = 0; i < count; ++i) {
          const Prediction wanted = on_cpu.predict(images[i])[0];
          EXPECT_NEAR(rankings.at(i)[0].probability, wanted.probability, 3 * rounding());
          EXPECT_TRUE(rankings[i][0].index == wanted.index || wanted.probability < 0.53);
        }
      }
    }));
  }
  for (auto& thread : threads) thread.get();
}

TEST_P(Predicting, DoesTheOtherFilesWhenOneIsBad) {
  const Predictor predictor = trained();
  std::vector<std::string> paths;
  for (int i = 0; i < 1100; ++i) {
    paths.push_back(dir_.path() / text(i, ".png"));
    if (i % 500 != 7) cv::imwrite(paths.back(), draw_shape(i % 4, 32, i));
  }
  size_t done = 0;
  int right = 0;
  predictor.predict_files(paths, 1, [&](const FileResult& result) {
    EXPECT_EQ(result.path, paths.at(done));
    EXPECT_EQ(result.error.empty(), done % 500 != 7);
    if (!result.top.empty() && std::cmp_equal(result.top[0].index, done % 4)) ++right;
    ++done;
  });
  EXPECT_EQ(done, paths.size());
  EXPECT_GT(right, 1000);
}

}  // namespace
}  // namespace kindling
