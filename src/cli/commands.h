// The commands. Each prints its results to stdout and returns the exit status.
#pragma once

#include <kindling/nn/foreign_options.h>

#include <filesystem>
#include <string>
#include <vector>

namespace kindling::cli {

struct Arguments {
  std::filesystem::path config;
  std::vector<std::string> overrides;
  std::filesystem::path out;
  bool resume = false;
  std::string model;
  std::vector<std::filesystem::path> paths;
  std::string device = "auto";
  std::string precision = "auto";
  ForeignOptions foreign;
  int top = 1;
  bool json = false;
};

int run_train(const Arguments& arguments);
int run_eval(const Arguments& arguments);
int run_predict(const Arguments& arguments);
int run_export(const Arguments& arguments);
int run_bench(const Arguments& arguments);

}  // namespace kindling::cli
