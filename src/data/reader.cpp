#include <kindling/data/reader.h>

#include <kindling/config/error.h>
#include <kindling/doctor/machine.h>

#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <c10/core/thread_pool.h>

#include <atomic>
#include <cstring>
#include <latch>
#include <mutex>

namespace kindling {
namespace {

int cores() {
  static const int count = doctor::usable_cpus();
  return count;
}

}  // namespace

struct Reader::Request {
  std::vector<int64_t> indices;
  std::latch done;
  std::atomic<size_t> next = 0;
  std::atomic<bool> cancelled = false;

  std::mutex mutex;  // For the members below.
  Batch samples;
  std::map<int64_t, std::string> errors;
  std::exception_ptr failure;

  explicit Request(std::vector<int64_t> wanted)
      : indices(std::move(wanted)), done(std::ssize(indices)) {}

  void store(at::Tensor& stack, size_t row, const at::Tensor& value, bool pinned) {
    const at::Tensor dense = value.cpu().contiguous();
    {
      const std::scoped_lock lock(mutex);
      if (!stack.defined()) {
        auto sizes = dense.sizes().vec();
        sizes.insert(sizes.begin(), std::ssize(indices));
        stack = at::empty(sizes, dense.options().pinned_memory(pinned));
      }
    }
    TORCH_CHECK(stack.sizes().slice(1) == dense.sizes() && stack.dtype() == dense.dtype(),
                "sample ", indices[row], " is ", dense.dtype(), dense.sizes(), ", but another is ",
                stack.dtype(), stack.sizes().slice(1));
    std::memcpy(static_cast<char*>(stack.data_ptr()) + row * dense.nbytes(), dense.data_ptr(),
                dense.nbytes());
  }

  /// Each worker runs this, and takes samples until none is left.
  void work(const Dataset& dataset, bool pinned) {
    for (size_t row = next++; row < indices.size() && !cancelled; row = next++) {
      try {
        const Batch sample = dataset.get(indices[row]);
        store(samples.inputs, row, sample.inputs, pinned);
        store(samples.targets, row, sample.targets, pinned);
      } catch (const Error& error) {
        const std::scoped_lock lock(mutex);
        errors[indices[row]] = error.what();
      } catch (...) {  // Not a damaged sample, but a fault in the program.
        const std::scoped_lock lock(mutex);
        failure = std::current_exception();
      }
      done.count_down();
    }
  }
};

Reader::Reader(std::shared_ptr<const Dataset> dataset, bool pinned)
    : dataset_(std::move(dataset)), pinned_(pinned) {}

Reader::~Reader() { cancel(); }

int64_t Reader::lookahead(int64_t request_size) { return 6 + int64_t{4} * cores() / request_size; }

void Reader::request(std::vector<int64_t> indices) {
  const auto request = requests_.emplace_back(std::make_shared<Request>(std::move(indices)));
  for (int i = 0; i < cores() && i < std::ssize(request->indices); ++i) {
    if (!workers_)
      workers_ = std::make_unique<c10::ThreadPool>(std::min<int64_t>(cores(), dataset_->size()));
    workers_->run([this, request] { request->work(*dataset_, pinned_); });
  }
}

Chunk Reader::take() {
  const auto request = requests_.front();
  requests_.pop_front();
  request->done.wait();
  if (request->failure) std::rethrow_exception(request->failure);

  // Moved out, so that a worker is never the one to free them. Freeing pinned memory records an
  // event on the stream that read it, which this thread may be capturing by then.
  Chunk chunk{.indices = {}, .samples = std::move(request->samples), .errors = request->errors};
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < std::ssize(request->indices); ++row) {
    if (chunk.errors.contains(request->indices[row])) continue;
    chunk.indices.push_back(request->indices[row]);
    rows.push_back(row);
  }
  if (!chunk.errors.empty() && !rows.empty()) {
    chunk.samples = {.inputs = chunk.samples.inputs.index_select(0, at::tensor(rows)),
                     .targets = chunk.samples.targets.index_select(0, at::tensor(rows))};
  }
  return chunk;
}

void Reader::cancel() {
  for (const auto& request : std::exchange(requests_, {})) request->cancelled = true;
}

}  // namespace kindling
