#pragma once
#include <cstdlib>
inline int experiment(const char* name, int fallback) {
  const char* v = std::getenv(name);
  return v ? std::atoi(v) : fallback;
}
