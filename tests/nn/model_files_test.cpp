// Safetensors files, and the description of a model in them.
#include <kindling/nn/model_source.h>

#include "../support/checks.h"
#include "../support/fuzz.h"
#include "../support/temp_dir.h"

namespace kindling {
namespace {

using namespace std::string_view_literals;

Safetensors sample() {
  return {{{"note", "照片 \"x\""}},
          {{"bytes", {"U8", {3}, "abc"}},
           {"count", {"I64", {}, "\7\0\0\0\0\0\0\0"sv}},
           {"empty", {"F16", {0, 4}, ""}},
           {"weight", {"F32", {2, 1}, "\0\0\x80\x3F\0\0\0\xC0"sv}}},
          nullptr};
}

void expect_same(const Safetensors& actual, const Safetensors& expected) {
  EXPECT_EQ(actual.metadata, expected.metadata);
  EXPECT_EQ(actual.tensors.size(), expected.tensors.size());
  for (const auto& [name, tensor] : expected.tensors) {
    const StoredTensor& other = actual.tensors.at(name);
    EXPECT_EQ(std::tie(other.dtype, other.shape, other.bytes),
              std::tie(tensor.dtype, tensor.shape, tensor.bytes));
  }
}

std::string file_of(const std::string& header, const std::string& data) {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), 8) + header + data;
}

std::string entry(const char* name, const char* dtype, const char* shape, const char* offsets) {
  return text('"', name, R"(":{"dtype":")", dtype, R"(","shape":[)", shape, R"(],"data_offsets":[)",
              offsets, "]}");
}

ModelInfo sample_info() {
  return {.architecture = "convnet",
          .options = Options::from_yaml("{width: 8}"),
          .outputs = 2,
          .classes = {"a, \"b\"", "猫"},
          .preprocessing = {28, 1, 0.95, true, {0.1}, {1.0 / 3}}};
}

TEST(Safetensors, AgreesWithTheFormatsOwnLibrary) {
  SKIP_WITHOUT_PYTHON();
  const testing::TempDir dir;
  write_safetensors(dir.path() / "ours.safetensors", sample());
  ASSERT_TRUE(testing::run_python("nn/resave_safetensors.py", dir.path()));
  expect_same(read_safetensors(dir.path() / "theirs.safetensors"), sample());
}

TEST(Safetensors, RandomContentSurvivesAndOutlivesItsFile) {
  const testing::TempDir dir;
  const std::vector<std::pair<std::string, size_t>> types = {{"U8", 1}, {"BF16", 2}, {"F64", 8}};
  std::mt19937_64 random = testing::seeded(1);
  std::string pool(1000, '\0');
  for (char& byte : pool) byte = static_cast<char>(random());
  for (int round = 0; round < 30; ++round) {
    Safetensors content;
    for (int i = 0; i < round % 7; ++i) {
      auto [dtype, size] = types[random() % 3];
      std::vector<int64_t> shape(random() % 4);
      for (int64_t& side : shape) size *= side = static_cast<int64_t>(random() % 4);
      content.tensors[text(random())] = {dtype, shape, {&pool[random() % 500], size}};
    }
    write_safetensors(dir.path() / "file", content);
    const Safetensors read = read_safetensors(dir.path() / "file");
    write_safetensors(dir.path() / "file", sample());
    expect_same(read, content);
  }
}

TEST(Safetensors, AlignsWhatAWriterDidNot) {
  const std::string file =
      file_of(text("{", entry("a", "U8", "1", "0,1"), ",", entry("b", "F32", "1", "1,5"), ",",
                   entry("c", "U8", "1", "5,6"), ",", entry("d", "F32", "1", "6,10"), "}"),
              "abbbbcdddd");
  const Safetensors content = parse_safetensors(file);
  for (const char* name : {"b", "d"}) {
    EXPECT_EQ(content.tensors.at(name).bytes, std::string(4, *name));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(content.tensors.at(name).bytes.data()) % 4, 0);
  }
}

TEST(Safetensors, RefusesAHeaderThatLies) {
  const std::map<std::string, std::string> cases = {
      {entry("a", "F32", "2", "0,4"), "does not fit F32 [2]"},
      {entry("a", "U8", "4611686018427387905,4", "0,4"), "does not fit"},
      {entry("a", "U8", "-4", "0,4"), "whole numbers"},
      {entry("a", "U8", "4.0", "0,4"), "whole numbers"},
      {entry("a", "X", "4", "0,4"), "'X' is unknown"},
      {entry("a", "U8", "8", "0,8"), "cut short"},
      {entry("a", "U8", "4", "4,0"), "impossible offsets"},
      {entry("a", "U8", "3", "0,3"), "stray bytes"},
      {entry("a", "U8", "4", "0,4") + "," + entry("b", "U8", "2", "2,4"), "overlap"},
      {R"("__metadata__":{"a":1})", "header is damaged"},
      {R"("a":)" + std::string(100'000, '['), "nested too deeply"},
  };
  for (const auto& bad : cases) {
    EXPECT_FAILS(parse_safetensors(file_of("{" + bad.first + "}", "abcd")), bad.second);
  }
}

TEST(Safetensors, NamesOtherKindsOfFile) {
  EXPECT_FAILS(parse_safetensors("PK\3\4 an archive"), "weights_only=True");
  EXPECT_FAILS(parse_safetensors("\x80\2 an old pickle"), "weights_only=True");
  EXPECT_FAILS(parse_safetensors("version https://git-lfs.github.com/spec/v1"), "git lfs pull");
  EXPECT_FAILS(parse_safetensors("<!DOCTYPE html>"), "web page");
  EXPECT_FAILS(parse_safetensors(""), "empty");
  // A header of 128 bytes starts as a pickle does.
  EXPECT_NO_THROW(parse_safetensors(file_of("{}" + std::string(126, ' '), "")));
}

TEST(Safetensors, WritesNothingThatItCouldNotRead) {
  const testing::TempDir dir;
  const auto path = dir.path() / "file";
  EXPECT_FAILS(write_safetensors(path, {{}, {{"a", {"F32", {1}, "ab"}}}, {}}), "does not fit");
  EXPECT_FAILS(write_safetensors(path, {{{"a", "\xE9"}}, {}, {}}), "UTF-8");
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(Safetensors, Fuzz) {
  const testing::TempDir dir;
  write_safetensors(dir.path() / "file", sample());
  testing::fuzz({read_file(dir.path() / "file")}, 5000, [](std::string_view file) {
    const Safetensors content = parse_safetensors(file);
    std::string all;
    for (const auto& [name, tensor] : content.tensors) all += tensor.bytes;
    EXPECT_EQ(all.size(), 19);
  });
}

TEST(ModelInfo, IsFoundInARunFolder) {
  const testing::TempDir dir;
  EXPECT_FAILS(open_model(dir.path()), "best.safetensors: No such file");
  write_safetensors(dir.path() / "bare", sample());
  EXPECT_FALSE(open_model(dir.path() / "bare").info);

  write_safetensors(dir.path() / "best.safetensors", {to_metadata(sample_info()), {}, {}});
  const ModelInfo info = open_model(dir.path()).info.value_or(ModelInfo());
  EXPECT_EQ(info.classes, sample_info().classes);
  EXPECT_EQ(info.options.integer("width", 0), 8);
  EXPECT_EQ(info.preprocessing.std, std::vector{1.0 / 3});
  EXPECT_EQ(to_metadata(info), to_metadata(sample_info()));
}

TEST(ModelInfo, RefusesWhatNoModelHas) {
  const auto with = [](const std::string& key, const std::string& from, const std::string& to) {
    auto metadata = to_metadata(sample_info());
    metadata[key].replace(metadata[key].find(from), from.size(), to);
    return from_metadata(metadata);
  };
  EXPECT_FAILS(with("kindling_format", "1", "2"), "use a newer Kindling");
  EXPECT_FAILS(with("outputs", "2", "3"), "2 class names for 3 outputs");
  EXPECT_FAILS(with("outputs", "2", "-2"), "outputs must be");
  EXPECT_FAILS(with("preprocessing", "28", "99999"), "size is 99999");
  EXPECT_FAILS(with("preprocessing", "0.95", "0"), "crop is 0");
  EXPECT_FAILS(with("preprocessing", "[0.1]", "[1,1]"), "a value for each channel");
  EXPECT_FAILS(with("classes", "[", "{"), "description is wrong");
  EXPECT_FAILS(from_metadata({{"kindling_format", "1"}}), "is missing");
  ModelInfo latin = sample_info();
  latin.classes[0] = "\xE9";
  EXPECT_FAILS(to_metadata(latin), "UTF-8");
}

}  // namespace
}  // namespace kindling
