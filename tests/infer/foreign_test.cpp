// AOTInductor and TorchScript files, against the Python that made them.
#include <kindling/data/shapes.h>
#include <kindling/infer/predictor.h>
#include <kindling/train/evaluate.h>

#include <nlohmann/json.hpp>
#include <opencv2/imgcodecs.hpp>

#include <cmath>

#include "../support/checks.h"
#include "../support/devices.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

using Json = nlohmann::json;

class Foreign : public testing::OnTarget {
 protected:
  std::string path(const std::string& name) const { return dir_.path() / GetParam().device / name; }

  void make_models() {
    for (int i = 0; i < 7; ++i) {
      const std::string folder = path("images/" + shape_classes()[i % 4]);
      std::filesystem::create_directories(folder);
      cv::imwrite(text(folder, '/', i, ".png"), draw_shape(i % 4, 16, i));
    }
    ASSERT_TRUE(testing::run_python("infer/make_foreign_models.py", path("")));
    logits_ = Json::parse(read_file(path("logits.json"))).get<decltype(logits_)>();
    ASSERT_EQ(logits_.size(), 7U);
  }

  /// Trust, and the right description with `changes`. A null takes its key out.
  ForeignOptions described(const Json& changes = Json::object()) const {
    Json description = Json::parse(read_file(path("model.json")));
    description.merge_patch(changes);
    write_file(path("changed.json"), {description.dump()});
    return {.trust_code = true, .describe = path("changed.json")};
  }

  Predictor open(const std::string& name, const ForeignOptions& foreign) const {
    return Predictor(path(name), {.device = GetParam().device, .foreign = foreign});
  }

  void expect_pythons_logits(const std::string& name, const Json& changes = Json::object()) const {
    SCOPED_TRACE(name + changes.dump());
    const Predictor predictor = open(name, described(changes));
    const auto& classes = predictor.info().classes;
    double loss = 0;
    for (const auto& [image, wanted] : logits_) {
      const cv::Mat outputs = predictor.outputs(cv::imread(image));
      ASSERT_EQ(outputs.total(), wanted.size());
      double odds = 0;
      for (int i = 0; i < outputs.cols; ++i) {
        EXPECT_NEAR(outputs.at<float>(i), wanted[i], 1e-5);
        odds += std::exp(wanted[i]);
      }
      const std::string label = std::filesystem::path(image).parent_path().filename();
      loss += std::log(odds) - wanted.at(std::ranges::find(classes, label) - classes.begin());
    }
    const Evaluation result = evaluate(path(name), path("images"), GetParam().device,
                                       Precision::automatic, described(changes));
    EXPECT_EQ(result.samples, 7);
    EXPECT_NEAR(result.metrics.at("loss"), loss / 7, 1e-5);
  }

  /// On the CPU, which also runs a TorchScript file that was saved on a GPU.
  void expect_precision_to_be_the_inputs() const {
    const auto& [image, wanted] = *logits_.begin();
    const cv::Mat pixels = cv::imread(image);
    const auto first_logit = [&](const char* name, Precision precision) {
      const Predictor predictor(path(name),
                                {.device = "cpu", .precision = precision, .foreign = described()});
      return predictor.outputs(pixels).at<float>(0);
    };
    EXPECT_NEAR(first_logit("bf16.pt", Precision::bf16), wanted[0], 2e-2);
    EXPECT_FAILS(first_logit("bf16.pt", Precision::automatic), "fails on a Float input");
    EXPECT_FAILS(first_logit("script.pt", Precision::bf16), "fails on a BFloat16 input");
  }

  void expect_command_line() const {
    const auto run = [&](const char* command, const char* model, const char* trust) {
      const std::string line =
          text(KINDLING_PROGRAM, ' ', command, ' ', path(model), ' ', path("images"),
               " --json --device ", GetParam().device, ' ', trust, " --describe ",
               path("model.json"), " >", path("out"), " 2>", path("err"));
      return WEXITSTATUS(std::system(line.c_str()));  // NOLINT(bugprone-command-processor)
    };
    if (device().is_cpu()) {
      const testing::ScopedVariable old_cpu("ATEN_CPU_CAPABILITY", "default");
      EXPECT_EQ(run("predict", "other-chip.pt2", "--trust-code"), 1);
      EXPECT_HAS(read_file(path("err")), "compiled for a CPU with AVX512");
    }
    EXPECT_EQ(run("predict", "model.pt2", ""), 2);
    EXPECT_EQ(run("eval", "script.pt", "--trust-code"), 0);
    ASSERT_EQ(run("predict", "model.pt2", "--trust-code"), 0) << read_file(path("err"));
    std::istringstream lines(read_file(path("out")));
    for (size_t i = 0; i < logits_.size(); ++i) {
      Json line;
      lines >> line;
      const auto& wanted = logits_.at(line["path"]);
      EXPECT_EQ(line["top"][0]["index"], std::ranges::max_element(wanted) - wanted.begin());
    }
  }

  void expect_nothing_assumed(const std::string& name) const {
    SCOPED_TRACE(name);
    const auto use = [&](const Json& changes) {
      open(name, described(changes)).predict(draw_shape(0, 16, 0));
    };
    EXPECT_FAILS_AS(UsageError, open(name, {.describe = path("model.json")}), "--trust-code");
    EXPECT_FAILS_AS(UsageError, evaluate(path(name), path("images")), "--trust-code");
    EXPECT_FAILS_AS(UsageError, open(name, {.trust_code = true}), "--describe");
    for (const char* key : {"classes", "size", "crop", "bicubic", "mean", "std"}) {
      EXPECT_FAILS_AS(UsageError, use({{key, nullptr}}), text("'", key, "' is missing"));
    }
    EXPECT_FAILS(use({{"sise", 16}}), "Did you mean 'size'?");
    EXPECT_FAILS(use({{"std", {1}}}), "as long as mean");
    EXPECT_FAILS(use({{"std", {1, 0, 1}}}), "std must be");
    EXPECT_FAILS(use({{"size", 12}}), "input of the shape [2, 3, 12, 12]");
    EXPECT_FAILS(use({{"classes", {"a", "b", "c"}}}), "has 3 classes");
  }

  void expect_other_files_explained() const {
    const auto use = [&](const char* name) {
      open(name, described()).predict(draw_shape(0, 16, 0));
    };
    EXPECT_FAILS(use("other-device.pt2"), "compiled for the device");
    EXPECT_FAILS(use("other-machine.pt2"), "compiled for riscv64");
    if (device().is_cuda()) {
      EXPECT_FAILS(use("other-chip.pt2"), "compiled for sm_35");
    }
    for (const char* name : {"newer.pt2", "newer.pt", "newer-operator.pt"}) {
      EXPECT_FAILS(use(name), "needs a newer LibTorch");
    }
    EXPECT_FAILS(use("uncompiled.pt2"), "aoti_compile_and_package");
    EXPECT_FAILS(use("pickle.pt"), "never opened");
    EXPECT_FAILS(use("pair.pt"), "not one tensor");
    write_file(path("cut.pt2"), {read_file(path("model.pt2")).substr(0, 5000)});
    EXPECT_FAILS(use("cut.pt2"), "cannot load");
  }

 private:
  testing::TempDir dir_;
  std::map<std::string, std::vector<double>> logits_;
};
FOR_EACH_DEVICE(Foreign);

// A single test, because each has a process of its own and compiling the package takes long.
TEST_P(Foreign, FilesRunAsInPythonOrSayWhyNot) {
  SKIP_WITHOUT_PYTHON();
  ASSERT_NO_FATAL_FAILURE(make_models());
  for (const char* name : {"model.pt2", "script.pt"}) {
    expect_pythons_logits(name);
    expect_nothing_assumed(name);
  }
  expect_pythons_logits("three-at-once.pt", {{"batch", 3}});
  EXPECT_FAILS(open("three-at-once.pt", described()).predict(draw_shape(0, 16, 0)), "'batch'");
  expect_precision_to_be_the_inputs();
  expect_other_files_explained();
  expect_command_line();
}

}  // namespace
}  // namespace kindling
