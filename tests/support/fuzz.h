// Seeded mutation fuzzing. KINDLING_FUZZ_SCALE multiplies the rounds, for a run with sanitizers.
#pragma once

#include <kindling/config/files.h>

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

namespace kindling::testing {

/// The same numbers on each run, so that a failure repeats.
inline std::mt19937_64 seeded(uint64_t seed) { return std::mt19937_64(seed); }

inline std::string mutated(std::string bytes, std::mt19937_64& random) {
  constexpr std::string_view telling("\0\1\x7F\x80\xFF-.09e[]{}\":, \n", 19);
  for (size_t edits = 1 + (random() % 3); edits > 0 && !bytes.empty(); --edits) {
    // Half of the edits go to the start, where headers are.
    const size_t span = random() % 2 == 0 ? bytes.size() : std::min<size_t>(bytes.size(), 64);
    const size_t at = random() % span;
    const size_t run = 1 + (random() % 8);
    const char letter = telling[random() % telling.size()];
    switch (random() % 8) {
      case 0:
        bytes.resize(at);
        break;
      case 1:
        bytes.erase(at, run);
        break;
      case 2:
        bytes.insert(at, bytes.substr(random() % bytes.size(), run));
        break;
      case 3:
        bytes.replace(at, run, run, letter);
        break;
      case 4:
        bytes[at] = static_cast<char>(random());
        break;
      case 5:
        bytes[at] = static_cast<char>(bytes[at] ^ (1 << (random() % 8)));
        break;
      default:
        bytes[at] = letter;
    }
  }
  return bytes;
}

/// `read` gets mutations of `samples`. It may throw Error and nothing else, and must both accept
/// and refuse some.
template <typename Read>
void fuzz(const std::vector<std::string>& samples, int rounds, const Read& read) {
  if (const std::string scale = environment("KINDLING_FUZZ_SCALE"); !scale.empty()) {
    rounds *= std::stoi(scale);
  }
  std::mt19937_64 random = seeded(rounds);
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    const std::string input = mutated(samples[round % samples.size()], random);
    // Without a string's spare room, so that a sanitizer sees a read past the end.
    const std::vector<char> exact(input.begin(), input.end());
    try {
      read(std::string_view(exact.data(), exact.size()));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, rounds);
}

}  // namespace kindling::testing
