// report.html. Delete this with src/train/report/.
#include <kindling/train/record.h>

#include <cmath>

#include "../support/checks.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

std::string report_of(RunRecord run) {
  const testing::TempDir dir;
  run.folder = dir.path();
  for (const Observer& observer : observers()) {
    if (observer.after_run) observer.after_run(run);
  }
  return read_file(dir.path() / "report.html");
}

RunRecord two_classes() {
  RunRecord run;
  run.history = {{1, {{"train_loss", 2}, {"val_loss", 1}}}, {2, {{"train_loss", 0}}}};
  run.best_epoch = 1;
  run.classes = {"ant", "bee"};
  run.confusion = {{{0, 0}, 3}, {{0, 1}, 1}, {{1, 1}, 4}};
  run.mistakes = {{cv::Mat::zeros(8, 8, CV_8UC1), "a/1.jpg", 0, 1, 0.75}};
  run.augmented = {cv::Mat::zeros(224, 224, CV_8UC3)};
  return run;
}

TEST(Report, ShowsCurvesFiguresAndPictures) {
  const std::string html = report_of(two_classes());
  EXPECT_HAS(html, "val_loss <b>1.0000</b>");
  EXPECT_HAS(html, "points='56.0,10.0 346.0,170.0 '");
  EXPECT_HAS(html, "ant</div><td>4<td>75.0%<td>100.0%<td>85.7%");
  EXPECT_HAS(html, "bee</div><td>4<td>100.0%<td>80.0%<td>88.9%");
  EXPECT_HAS(html, "is <b>ant</b></div><div>75% <b>bee</b>");
  EXPECT_HAS(html, "data:image/png;base64,iVBORw0KGgo");
  EXPECT_HAS(html, "data:image/jpeg;base64,/9j/");
}

TEST(Report, NamesStayText) {
  RunRecord run = two_classes();
  const std::string name = "'><script>";
  run.classes[0] = run.config.name = run.config.model.name = run.device = name;
  run.mistakes[0].source = name;
  run.history[0].values["val_" + name] = 1;
  const std::string html = report_of(run);
  EXPECT_EQ(html.find("<script"), std::string::npos);
  EXPECT_HAS(html, "title='&#39;&#62;&#60;script&#62;'");
}

TEST(Report, StaysSmallWithAThousandClasses) {
  RunRecord run;
  for (int64_t i = 0; i < 1000; ++i) {
    run.classes.push_back(text("class ", i));
    run.confusion[{i, i}] = 40;
    run.confusion[{i, (i + 1) % 1000}] = 1 + (i % 9);
  }
  const std::string html = report_of(run);
  EXPECT_HAS(html, "20 of 1000 classes");
  EXPECT_HAS(html, "'>9<td>");  // The most frequent mistake is in the matrix.
  EXPECT_LT(html.size(), 200'000);
}

TEST(Report, NeedsNoClassesAndNoFiniteValues) {
  RunRecord run;
  run.history = {{1, {{"val_error", 0}, {"train_loss", NAN}, {"lr", INFINITY}}}};
  const std::string html = report_of(run);
  EXPECT_HAS(html, "points='56.0,170.0 '");
  EXPECT_EQ(html.find("Confusion"), std::string::npos);
  EXPECT_EQ(html.find("nan"), std::string::npos);
}

}  // namespace
}  // namespace kindling
