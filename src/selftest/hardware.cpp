// The proofs of --full and --burn: memory, bandwidth, sustained arithmetic, and the other
// libraries.
#include <kindling/nn/device.h>
#include <kindling/nn/gpu.h>
#include <kindling/selftest/proof.h>

#include <ATen/ATen.h>

#include <chrono>

namespace kindling::selftest {
namespace {

constexpr int64_t kMiB = 1 << 20;

/// What a proof may take. Others on the GPU keep a margin.
int64_t room(at::Device device) {
  if (device.is_cpu()) return 64 * kMiB;
  gpu::release_cache();
  return gpu::free_memory(device.index()) / 10 * 9 - 256 * kMiB;
}

/// The side of square matrices of which `count` fit, at four bytes an element.
int64_t matrix_side(at::Device device, int64_t count) {
  int64_t side = device.is_cuda() ? 8192 : 512;
  while (side > 256 && count * side * side * 4 > room(device)) side /= 2;
  return side;
}

/// Repeats `work`, which waits for the device, for about `seconds`. Returns the calls a second.
double rate(double seconds, const std::function<void()>& work) {
  work();
  const auto start = std::chrono::steady_clock::now();
  int calls = 0;
  double elapsed = 0;
  while (calls == 0 || elapsed < seconds) {
    work();
    ++calls;
    elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return calls / elapsed;
}

void require_equal(const at::Tensor& result, const at::Tensor& wanted, const char* cause,
                   const std::string& what) {
  if (!result.equal(wanted)) {
    throw Failure(cause,
                  text(what, " has ", (result != wanted).sum().item<int64_t>(), " wrong values"));
  }
}

}  // namespace

std::string prove_memory(const Subject& subject) {
  // Each word's pattern comes from its address, so a bad address line shows as well as a bad bit.
  constexpr int64_t kWords = 4 * kMiB;
  const at::Tensor offsets = at::arange(kWords, at::device(subject.device).dtype(at::kLong));
  std::vector<at::Tensor> blocks(std::max<int64_t>(room(subject.device) / (kWords * 8), 1));
  for (at::Tensor& block : blocks) block = at::empty_like(offsets);
  for (const int64_t mask : {0x5555555555555555, ~0x5555555555555555}) {
    const auto pattern = [&](int64_t i) {
      return (offsets + i * kWords).mul_(0x2545F4914F6CDD1D).bitwise_xor_(mask);
    };
    for (int64_t i = 0; i < std::ssize(blocks); ++i) blocks[i].copy_(pattern(i));
    for (int64_t i = 0; i < std::ssize(blocks); ++i) {
      require_equal(subject.on_result(blocks[i]), pattern(i), "gpu-memory-fault",
                    text("block ", i, " of the memory test"));
    }
  }
  return text(fixed(static_cast<double>(blocks.size() * kWords * 8) / (1 << 30), 1),
              " GiB hold two patterns");
}

std::string prove_bandwidth(const Subject& subject) {
  const int64_t bytes = std::clamp(room(subject.device) / 3, kMiB, 256 * kMiB) / 8 * 8;
  const auto on_host = at::dtype(at::kLong).pinned_memory(subject.device.is_cuda());
  const at::Tensor sent = at::arange(bytes / 8, on_host);
  const at::Tensor received = at::empty({bytes / 8}, on_host);
  const at::Tensor first = at::empty({bytes / 8}, at::device(subject.device).dtype(at::kLong));
  const at::Tensor second = at::empty_like(first);
  const auto speed = [&](const at::Tensor& to, const at::Tensor& from, int copies, int passes) {
    const double calls = rate(0.1, [&] {
      for (int i = 0; i < copies; ++i) to.copy_(from);
      to[0].item();
    });
    return fixed(calls * copies * passes * static_cast<double>(bytes) / 1e9, 0);
  };
  const std::string up = speed(first, sent, 1, 1);
  const std::string within = speed(second, first, 20, 2);
  const std::string down = speed(received, second, 1, 1);
  require_equal(subject.on_result(received), sent, "gpu-memory-fault",
                "a copy to the device and back");
  return text("GB/s: ", up, " to the device, ", down, " back, ", within,
              " within (read and written)");
}

std::string prove_throughput(const Subject& subject, double seconds) {
  const auto type = choose_precision(Precision::automatic, subject.device);
  const int64_t side = matrix_side(subject.device, 6);
  const auto options = at::device(subject.device).dtype(type);
  const at::Tensor a = at::randn({side, side}, options);
  const at::Tensor b = at::randn({side, side}, options);
  const at::Tensor first = a.mm(b);
  const auto some = [](const at::Tensor& matrix, int64_t dim) {
    return matrix.narrow(dim, 0, 64).cpu().to(at::kDouble);
  };
  require_close(some(some(first, 0), 1), some(a, 0).mm(some(b, 1)), 1e-2, "a large matrix product");

  constexpr int kProducts = 8;
  int64_t verified = 0;
  const double calls = rate(seconds, [&] {
    const at::Tensor differs = at::zeros({}, options.dtype(at::kBool));
    for (int i = 0; i < kProducts; ++i)
      differs.logical_or_((subject.on_result(a.mm(b)) != first).any());
    if (differs.item<bool>()) {
      throw Failure("wrong-result",
                    text("after ", verified,
                         " right ones, a matrix product under load came out differently"));
    }
    verified += kProducts;
  });
  return text(fixed(calls * kProducts * 2 * std::pow(side, 3) / 1e12, 1), " TFLOP/s over ",
              verified, " products of side ", side, ", each verified");
}

std::string prove_fft(const Subject& subject) {
  const at::Tensor x = random_values({64, 1000}, subject.seed);
  return "error against float64: " +
         require_close(subject.on_result(at::view_as_real(at::fft_rfft(x.to(subject.device)))),
                       at::view_as_real(at::fft_rfft(x.to(at::kDouble))), 1e-5,
                       "a Fourier transform");
}

std::string prove_solver(const Subject& subject) {
  const at::Tensor root = random_values({128, 128}, subject.seed);
  const at::Tensor a = root.mm(root.t()) + 128 * at::eye(128);
  return "error against float64: " +
         require_close(subject.on_result(at::linalg_cholesky(a.to(subject.device))),
                       at::linalg_cholesky(a.to(at::kDouble)), 1e-5, "a Cholesky factor");
}

std::string prove_all_reduce(const std::vector<Subject>& subjects) {
  const at::Tensor parts = random_values({std::ssize(subjects), kMiB}, subjects[0].seed);
  std::vector<at::Tensor> tensors;
  tensors.reserve(subjects.size());
  for (const Subject& subject : subjects)
    tensors.push_back(parts[std::ssize(tensors)].to(subject.device));
  gpu::all_reduce(tensors);
  for (size_t i = 0; i < subjects.size(); ++i) {
    require_close(subjects[i].on_result(tensors[i]), parts.to(at::kDouble).sum(0), 1e-6,
                  "an all-reduce");
  }
  return text("an all-reduce over ", subjects.size(), subjects.size() == 1 ? " GPU" : " GPUs",
              " is right");
}

std::string prove_peer_copies(const std::vector<Subject>& subjects) {
  const at::Tensor values = random_values({kMiB}, subjects[0].seed);
  int pairs = 0;
  int direct = 0;
  for (const Subject& from : subjects) {
    for (const Subject& to : subjects) {
      if (&from == &to) continue;
      require_equal(to.on_result(values.to(from.device).to(to.device)).cpu(), values,
                    "wrong-result", text("a copy from ", from.device, " to ", to.device));
      ++pairs;
      direct +=
          from.device != to.device && gpu::can_access_peer(from.device.index(), to.device.index())
              ? 1
              : 0;
    }
  }
  return text("copies between GPUs are right; ", direct, " of ", pairs, " go directly");
}

}  // namespace kindling::selftest
