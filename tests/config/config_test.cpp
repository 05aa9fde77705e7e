// Reading, checking and writing configs.
#include <kindling/config/config.h>

#include <kindling/config/yaml.h>

#include <cmath>

#include "../support/checks.h"
#include "../support/fuzz.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

namespace fs = std::filesystem;

class ConfigTest : public ::testing::Test {
 protected:
  fs::path write(const std::string& name, const std::string& yaml) {
    write_file(dir_.path() / name, {yaml});
    return dir_.path() / name;
  }
  Config load(const std::string& yaml, const std::vector<std::string>& overrides = {}) {
    return load_config(write("job.yaml", yaml), overrides);
  }

 private:
  testing::TempDir dir_;
};

TEST_F(ConfigTest, ReadsValuesAndKeepsDefaults) {
  const Config config = load(
      "device: CUDA:1\naugment: {flip: yes}\ntask:\ndata.cache_mb: 5\n"
      "train:\n  lr: 1e-3\n  epochs: 1e2\n  optimizer: AdamW\n");
  EXPECT_EQ(config.name, "job");
  EXPECT_EQ(config.device, "cuda:1");
  EXPECT_TRUE(config.augment.flip);
  EXPECT_EQ(config.data.cache_mb, 5);
  EXPECT_EQ(config.train.lr, 0.001);
  EXPECT_EQ(config.train.epochs, 100);
  EXPECT_EQ(config.train.optimizer, OptimizerKind::adamw);
  EXPECT_EQ(config.train.batch_size, TrainConfig().batch_size);
}

TEST_F(ConfigTest, ErrorsNameTheLineAndTheCause) {
  const std::map<std::string, std::string> cases = {
      {"train:\n  epohcs: 3", ":2: unknown key 'train.epohcs'. Did you mean 'train.epochs'?"},
      {"seed: 1\nlr: 3", ":2: unknown key 'lr'. Did you mean 'train.lr'?"},
      {"train:\n  learning_rate: 3", "The keys here are epochs, batch_size, optimizer, lr,"},
      {"train:\n  epochs: 2.5", ":2: train.epochs must be a whole number from 1 to"},
      {"train:\n  epochs: 0", ":2: train.epochs must be a whole number from 1 to"},
      {"seed: 99999999999999999999", ":1: seed must be a whole number"},
      {"train:\n  lr: 0,01", ":2: train.lr must be a number of at least 0, not '0,01'"},
      {"train:\n  lr: nan", "train.lr must be a number"},
      {"train:\n  lr: inf", "train.lr must be a number"},
      {"train:\n  lr:\n\n  epochs: 1", ":2: train.lr must be a number"},
      {"train:\n  lr: [1]", "not a list"},
      {"train:\n  graph: maybe", "must be true or false"},
      {"train:\n  decay: step", "must be one of linear, cosine, none"},
      {"device: gpu", "must be auto, cpu, cuda or cuda:N"},
      {"device: 'cuda:'", "must be auto, cpu, cuda or cuda:N"},
      {"name: ../x", "without a slash"},
      {"model: resnet18", ":1: model must be a section with keys such as model.name"},
      {"seed: 1\nseed: 2", ":2: 'seed' is given twice"},
      {"train: {lr: 1}\ntrain: {epochs: 1}", ":2: 'train' is given twice"},
      {"train: {lr: 1}\ntrain.lr: 2", ":2: 'train.lr' is given twice"},
      {"train:\n\tlr: 1", ":2: indent with spaces"},
      {"seed: 1\n---\nseed: 2", ":3: a config is one document"},
      {"train: &a {lr: *a}", "nested too deeply"},
      {"- 1", "key: value"},
      {R"(data: {root: "C:\Users\me"})", "Use single quotes"},
      {R"(data: {root: "photos\new"})", "Use single quotes"},
      {R"(data: {root: 'C:\photos'})", "/mnt/c/"},
      {"extends: gone.yaml", ":1: cannot read"},
      {"extends: job.yaml", "in a circle"},
  };
  for (const auto& bad : cases) EXPECT_FAILS_AS(UsageError, load(bad.first), bad.second);
}

TEST_F(ConfigTest, ReadsFilesSavedOnWindows) {
  const std::string yaml = "# job\r\nseed: 7\r\ndata:\r\n  root: my photos\\cats\r\n";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : yaml) utf16 += {letter, '\0'};
  std::string cr_only = yaml;
  std::erase(cr_only, '\n');
  for (const std::string& saved : {yaml, "\xEF\xBB\xBF" + yaml, utf16, cr_only}) {
    const Config config = load(saved);
    EXPECT_EQ(config.seed, 7);
    EXPECT_EQ(config.data.root, "my photos/cats");
  }
}

TEST_F(ConfigTest, OverridesBeatTheFileWhichBeatsItsBase) {
  write("base/first.yaml", "seed: 1\ntrain: {epochs: 1, lr: 1}");
  write("base/second.yaml", "extends: first.yaml\ntrain: {epochs: 2}");
  const Config config = load("extends: base/second.yaml\ntrain: {lr: 3, clip: 3}",
                             {"train.clip=4", "data.root=/a #b: c=d", "model.depths=[1, 2]"});
  EXPECT_EQ(config.seed, 1);
  EXPECT_EQ(config.train.epochs, 2);
  EXPECT_EQ(config.train.lr, 3);
  EXPECT_EQ(config.train.clip, 4);
  EXPECT_EQ(config.data.root, "/a #b: c=d");
  EXPECT_EQ(config.model.options.integers("depths", {}), (std::vector<int64_t>{1, 2}));
  EXPECT_FAILS_AS(UsageError, load("", {"train.epochs"}), "key=value");
}

TEST_F(ConfigTest, AnotherModelDropsTheKeysOfTheOneBefore) {
  for (const std::string yaml : {"model: {name: convnet, width: 8}", "model: {width: 8}"}) {
    EXPECT_EQ(load(yaml, {"model.name=resnet18"}).model.options.to_yaml(), "{}");
    EXPECT_EQ(load(yaml, {"model.name=convnet"}).model.options.to_yaml(), "{width: 8}");
  }
}

TEST_F(ConfigTest, OptionsAreCheckedByTheirReader) {
  const Options options = load("model:\n  widht: 8\n  depth: 99").model.options;
  EXPECT_EQ(Options(options).integer("width", 32), 32);
  EXPECT_FAILS_AS(UsageError, options.integer("depth", 1, 1, 9), ":3: model.depth must be");
  EXPECT_FAILS_AS(UsageError, options.reject_unread(),
                  ":2: unknown key 'model.widht'. Did you mean 'model.width'?");
  EXPECT_FAILS(load("data: {rot: x}").data.options.reject_unread(), "Did you mean 'data.root'?");
}

TEST(Options, KeepTheFallbacksThatWereUsed) {
  const Options options;
  options.number("rate", 0.1);
  options.flag("bias", true);
  options.string("note", "a, b: {c}");
  options.integers("depths", {2, 3});
  const Options stored = Options::from_yaml(options.to_yaml());
  EXPECT_EQ(stored.number("rate", 9), 0.1);
  EXPECT_TRUE(stored.flag("bias", false));
  EXPECT_EQ(stored.string("note", ""), "a, b: {c}");
  EXPECT_EQ(stored.integers("depths", {}), (std::vector<int64_t>{2, 3}));
  EXPECT_NO_THROW(stored.reject_unread());
}

TEST_F(ConfigTest, WritesAbsolutePaths) {
  const testing::ScopedVariable home("HOME", "/home/x");
  EXPECT_EQ(load("data: {root: ~/a}").data.root, "/home/x/a");
  const Config config = load(to_yaml(load("data: {root: a}\nmodel: {weights: b}")));
  EXPECT_EQ(config.data.root, fs::current_path() / "a");
  EXPECT_EQ(config.model.weights, fs::current_path() / "b");
  EXPECT_EQ(load(to_yaml(load("model.weights: hf:a/b"))).model.weights, "hf:a/b");
}

TEST_F(ConfigTest, RandomConfigsSurviveWritingAndReading) {
  const std::vector<std::string> pieces = {"a", " b", "#", ": c", "'",  "\"", "null", "~",
                                           ",", "[",  "}", "é",   "照", "*",  "- d",  "?"};
  std::mt19937_64 random = testing::seeded(1);
  for (int round = 0; round < 100; ++round) {
    Config config;
    config.name.clear();
    for (int i = 0; i <= round % 4; ++i) config.name += pieces[random() % pieces.size()];
    config.seed = static_cast<int64_t>(random() >> 1);
    config.train.lr = std::exp(std::uniform_real_distribution(-40.0, 5.0)(random));
    config.data.root = "/" + config.name;
    config.task.options.string("note", config.name);
    const Config again = load(to_yaml(config));
    EXPECT_EQ(again.name, config.name);
    EXPECT_EQ(again.train.lr, config.train.lr);
    EXPECT_EQ(to_yaml(again), to_yaml(config));
  }
}

TEST(Config, BuiltInCodeIsValidated) {
  Config config;
  EXPECT_NO_THROW(validate(config));
  config.train.batch_size = 0;
  EXPECT_FAILS_AS(UsageError, validate(config), "train.batch_size must be");
}

TEST(Config, PrecisionsHaveNames) {
  EXPECT_EQ(parse_precision("bf16"), Precision::bf16);
  EXPECT_EQ(to_string(Precision::automatic), "auto");
  EXPECT_FAILS_AS(UsageError, parse_precision("half"), "auto, fp32, bf16, fp16");
}

TEST(Config, EveryKeyIsDocumented) {
  const std::string manual = read_file(KINDLING_SOURCE_DIR "/docs/configuration.md");
  for (const std::string& key : config_keys()) EXPECT_HAS(manual, "| `" + key + "` |");
}

TEST(Config, Fuzz) {
  testing::fuzz({"seed: 1\nmodel:\n  name: 'a'\n  depths: [1, 2]\ntrain: {lr: 1}\n"}, 2000,
                [](std::string_view yaml) { parse_yaml(std::string(yaml), "job"); });
}

}  // namespace
}  // namespace kindling
