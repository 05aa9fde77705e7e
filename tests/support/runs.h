// A quick training run, for tests that need one.
#pragma once

#include <kindling/train/train.h>

#include "devices.h"

namespace kindling::testing {

/// 200 drawn shapes in batches of 32, so that each epoch ends with a short batch.
inline Config quick_config(Target target = kCpu) {
  Config config;
  config.device = target.device;
  config.model.options = Options::from_yaml("{width: 8}");
  config.data.name = "shapes";
  config.data.options = Options::from_yaml("{count: 200}");
  config.augment = {.flip = true, .shift = 2};
  config.train = {.epochs = 3, .batch_size = 32, .precision = target.precision};
  return config;
}

}  // namespace kindling::testing
