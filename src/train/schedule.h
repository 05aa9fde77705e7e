// The learning rate over a run.
#pragma once

#include <kindling/config/config.h>

#include <cmath>
#include <numbers>

namespace kindling {

/// `progress` runs from 0 to 1.
inline double learning_rate(const TrainConfig& config, double progress) {
  if (progress < config.warmup) {
    return config.lr * std::lerp(config.warmup_start, 1, progress / config.warmup);
  }
  if (config.decay == Decay::none) return config.lr;
  const double decayed = (progress - config.warmup) / (1 - config.warmup);
  return config.lr * (config.decay == Decay::linear
                          ? 1 - decayed
                          : (1 + std::cos(std::numbers::pi * decayed)) / 2);
}

}  // namespace kindling
