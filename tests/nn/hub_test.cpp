// `hf:OWNER/NAME`, against a stand-in for the hub. Delete this with src/nn/hub/.
#include <kindling/nn/model_source.h>

#include "../support/http_server.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

using Names = std::vector<std::string>;

class Hub : public ::testing::Test {
 protected:
  Hub() {
    write_safetensors(dir_.path() / "weights", {{}, {{"w", {"U8", {1}, "x"}}}, {}});
    serve("o/m", "model.safetensors", read_file(dir_.path() / "weights"));
  }
  void serve(const char* repository, const char* file, const std::string& body) {
    server_.serve(text("/", repository, "/resolve/main/", file), body);
  }
  void serve_config(const std::string& classes) {
    serve("o/m", "config.json", R"({"architecture": "resnet18", )" + classes + R"(,
        "pretrained_cfg": {"tag": "a1_in1k", "input_size": [3, 160, 160], "crop_pct": 0.95,
            "interpolation": "bicubic", "mean": [0.1, 0.2, 0.3], "std": [1, 1, 1]}})");
  }
  static ModelInfo open() { return open_model("hf:o/m").info.value_or(ModelInfo()); }
  Names requests() { return server_.requests(); }

 private:
  testing::HttpServer server_;
  testing::TempDir dir_;
  testing::ScopedVariable cache_{"KINDLING_CACHE", dir_.path()};
  testing::ScopedVariable endpoint_{"HF_ENDPOINT", server_.url() + "/"};
  testing::ScopedVariable token_{"HF_TOKEN", "secret"};
};

TEST_F(Hub, DescribesATimmModelAndDownloadsItOnce) {
  serve_config(R"("num_classes": 2, "label_names": ["ant", "bee"])");
  const ModelInfo info = open();
  EXPECT_EQ(info.architecture, "resnet18");
  EXPECT_EQ(info.classes, (Names{"ant", "bee"}));
  EXPECT_EQ(info.preprocessing.size, 160);
  EXPECT_EQ(info.preprocessing.crop, 0.95);
  EXPECT_TRUE(info.preprocessing.bicubic);
  EXPECT_EQ(info.preprocessing.mean, (std::vector{0.1, 0.2, 0.3}));
  EXPECT_EQ(open_model("hf:o/m").content.tensors.at("w").bytes, "x");
  ASSERT_EQ(requests().size(), 2);
  EXPECT_HAS(requests()[0], "Bearer secret");
}

TEST_F(Hub, NamesImageNetsClassesOrNumbersThem) {
  serve_config(R"("num_classes": 1000)");
  EXPECT_EQ(open().classes.at(999), "999");
  Names labels;
  for (int i = 0; i < 1000; ++i) labels.push_back(text('"', i, "\": \"name ", i, ", synonym\""));
  serve("microsoft/resnet-50", "config.json", text(R"({"id2label": {)", joined(labels), "}}"));
  EXPECT_EQ(open().classes.at(10), "name 10");
}

TEST_F(Hub, DoesNotCacheABadAnswer) {
  serve("o/bad", "model.safetensors", "<html>Sign in</html>");
  for (int i = 0; i < 2; ++i) EXPECT_FAILS(open_model("hf:o/bad"), "web page");
  EXPECT_EQ(requests().size(), 2);
}

TEST_F(Hub, SaysWhatIsWrong) {
  for (const char* name : {"", "m", "o/", "/m", "../m", "o/..", "o/m/x", "o/m?x"}) {
    EXPECT_FAILS_AS(UsageError, open_model(text("hf:", name)), "expected hf:OWNER/NAME");
  }
  EXPECT_TRUE(requests().empty());
  EXPECT_FAILS(open_model("hf:o/gone"), "HF_TOKEN");
  serve("o/m", "config.json", "{}");
  EXPECT_FAILS(open(), "not a timm model");
}

}  // namespace
}  // namespace kindling
