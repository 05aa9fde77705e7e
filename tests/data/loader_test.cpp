// The loader serves each readable sample once, in order, whatever its budget.
#include <kindling/data/loader.h>

#include <ATen/ops/full.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <set>

#include "../support/checks.h"
#include "../support/devices.h"

namespace kindling {
namespace {

constexpr int64_t kSampleBytes = 3 * 4 + 8;

/// Sample i is all i, with the target -i.
struct Numbers : Dataset {
  int64_t count = 0;
  std::set<int64_t> damaged;
  bool constant = true;
  int64_t width = 3;
  int64_t misshapen = -1;
  mutable std::atomic<int64_t> reads = 0;

  int64_t size() const override { return count; }
  bool cacheable() const override { return constant; }
  Batch get(int64_t index) const override {
    ++reads;
    if (damaged.contains(index)) throw Error("it is damaged");
    return {at::full({index == misshapen ? 4 : width}, index, at::kFloat),
            at::full({}, -index, at::kLong)};
  }
};

std::shared_ptr<Numbers> numbers(int64_t count) {
  auto set = std::make_shared<Numbers>();
  set->count = count;
  return set;
}

std::vector<int64_t> drain(Loader& loader, int64_t batch_size) {
  std::vector<int64_t> served;
  while (loader.next() > 0) {
    EXPECT_EQ(std::ssize(served) % batch_size, 0) << "only the last batch may be short";
    const Batch batch = loader.batch();
    const at::Tensor inputs = batch.inputs.cpu();
    const at::Tensor targets = batch.targets.cpu();
    for (int64_t i = 0; i < inputs.size(0); ++i) {
      served.push_back(inputs[i][2].item<int64_t>());
      EXPECT_EQ(targets[i].item<int64_t>(), -served.back());
      EXPECT_EQ(loader.indices().at(i), served.back());
    }
  }
  return served;
}

using Loading = testing::OnTarget;
FOR_EACH_DEVICE(Loading);

TEST_P(Loading, ServesEachReadableSampleInOrder) {
  std::mt19937 random(3);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int round = 0; round < 60; ++round) {
    const auto set = numbers(1 + below(90));
    for (int64_t bad = round % 2 * below(2 * set->count); bad > 0; --bad)
      set->damaged.insert(below(set->count));
    const int64_t batch_size = 1 + below(12);
    size_t skipped = 0;
    Loader loader(set, {.device = device(),
                        .batch_size = batch_size,
                        .budget = below(2 * set->count) * kSampleBytes,
                        .on_skip = [&](const auto&, const auto&) { ++skipped; }});
    for (int epoch = 0; epoch < 3; ++epoch) {
      auto order = in_order(set->count);
      std::ranges::shuffle(order, random);
      const int64_t first = epoch == round % 4 ? below(set->count) : 0;
      order.erase(order.begin(), order.begin() + first);
      loader.start(order);
      std::erase_if(order, [&](int64_t index) { return set->damaged.contains(index); });
      ASSERT_EQ(drain(loader, batch_size), order) << "round " << round;
    }
    EXPECT_EQ(skipped, set->damaged.size());
  }
}

TEST_P(Loading, ReadsFurtherAheadForAGpuUnlessSamplesAreHuge) {
  const auto grows = [&](int64_t width) {
    const auto set = numbers(1);
    set->width = width;
    Reader reader(set, device().is_cuda());
    const int64_t before = reader.lookahead(1);
    reader.request({0});
    reader.take();
    return reader.lookahead(1) > before;
  };
  EXPECT_EQ(grows(3), device().is_cuda());
  EXPECT_FALSE(grows(int64_t{1} << 26));
}

TEST_P(Loading, ServesLargeBatches) {
  Loader loader(numbers(2600), {.device = device(), .batch_size = 2100});
  loader.start(in_order(2600));
  EXPECT_EQ(drain(loader, 2100), in_order(2600));
}

TEST_P(Loading, ReadsAgainOnlyWhatItCannotKeep) {
  for (const auto& [kept, constant, reads] :
       {std::tuple(40, true, 40), {16, true, 64}, {40, false, 80}}) {
    const auto set = numbers(40);
    set->constant = constant;
    Loader loader(set, {.device = device(), .batch_size = 8, .budget = kept * kSampleBytes});
    for (int epoch = 0; epoch < 2; ++epoch) {
      loader.start(in_order(40));
      drain(loader, 8);
    }
    EXPECT_EQ(set->reads, reads);
  }
}

TEST_P(Loading, RefusesASampleOfAnotherShape) {
  const auto uneven = numbers(20);
  uneven->misshapen = 9;
  Loader other(uneven, {.device = device(), .batch_size = 4});
  other.start(in_order(20));
  EXPECT_FAILS_AS(c10::Error, drain(other, 4), "but another is");
}

}  // namespace
}  // namespace kindling
