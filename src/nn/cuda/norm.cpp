#include <kindling/nn/cuda/norm.h>

#include <kindling/config/error.h>
#include <kindling/nn/cuda/conv.h>
#include <kindling/nn/gpu.h>
#include <kindling/nn/kernel.h>

#include <ATen/ops/empty.h>

namespace kindling::cuda {
namespace {

constexpr const char* kFile = "norm.cu";
constexpr int64_t kReduceThreads = 512;
constexpr int64_t kRows = 4;

/// A tensor as the kernels see it.
struct Matrix {
  int64_t rows;
  int64_t packs;

  explicit Matrix(const at::Tensor& x) : rows(x.numel() / x.size(1)), packs(x.size(1) / 8) {}

  /// The most columns to a block that leave none over.
  int64_t columns(int64_t at_most) const {
    while (packs % at_most != 0) --at_most;
    return at_most;
  }

  Launch elementwise(int64_t items, int64_t per_thread) const {
    const int64_t across = columns(64);
    const int64_t down = 256 / across;
    return {.blocks = {ceil_div(items, down * per_thread), packs / across},
            .threads = {across, down},
            .early = true};
  }
};

/// A reduction over the rows of `x`: its launch, and its scratch memory.
struct Reduction {
  Launch shape;
  at::Tensor partials;

  explicit Reduction(const at::Tensor& x) {
    const Matrix matrix(x);
    const int64_t across = matrix.columns(8);
    const int64_t down = kReduceThreads / across;
    const int64_t groups = matrix.packs / across;
    const int64_t resident = 2 * int64_t{gpu::properties(x.device().index()).multiprocessors};
    const int64_t blocks =
        std::min(ceil_div(matrix.rows, down * kRows), std::max<int64_t>(resident / groups, 1));
    shape = {.blocks = {blocks, groups}, .threads = {across, down}, .early = true};
    partials = at::empty({x.size(1), blocks, 2}, x.options().dtype(at::kFloat));
  }
};

std::string typed(const char* kernel, const at::Tensor& x, const std::string& more = "") {
  return text(kernel, '<', kernel_type(x.scalar_type()), more, '>');
}

int64_t window(Pool pool) { return pool == Pool::max2x2 ? 2 : 3; }

Launch finishing(const at::Tensor& x) {
  return {.blocks = {x.size(1) / 4, 1}, .threads = {32, 4}, .early = true};
}

}  // namespace

at::Tensor measure_norm(const at::Tensor& x, at::Tensor partials, const NormState& norm) {
  const Matrix matrix(x);
  at::Tensor pivot;
  if (!partials.defined()) {
    const Reduction reduction(x);
    launch(kFile, typed("measure", x), reduction.shape, x, matrix.rows, matrix.packs,
           reduction.partials);
    partials = reduction.partials;
    pivot = x;
  }
  at::Tensor stats = at::empty({4, x.size(1)}, norm.gamma.options());
  launch(kFile, typed("finish", x), finishing(x), partials, partials.size(1), pivot, matrix.rows,
         norm.gamma, norm.beta, norm.running_mean, norm.running_var, norm.batches, norm.momentum,
         norm.eps, stats);
  return stats;
}

Applied apply_norm(const at::Tensor& x, const at::Tensor& stats, const Epilogue& epilogue,
                   bool training) {
  const bool pooled = epilogue.pool != Pool::none;
  const int64_t size = window(epilogue.pool);
  const auto side = [&](int64_t dim) {
    return pooled ? Geometry{.stride = 2, .padding = size - 2}.output(x.size(dim), size)
                  : x.size(dim);
  };
  Applied out{.y = empty_nhwc({x.size(0), x.size(1), side(2), side(3)}, x)};
  const Matrix matrix(out.y);
  const auto per_pack = [&](at::ScalarType type) {
    return at::empty({matrix.rows, matrix.packs}, x.options().dtype(type));
  };
  if (training) out.open = per_pack(at::kByte);
  if (!pooled) {
    launch(kFile, typed("apply", x), matrix.elementwise(matrix.rows, kRows), x, epilogue.residual,
           matrix.rows, matrix.packs, stats, epilogue.relu, out.y, out.open);
    return out;
  }
  if (training) {
    out.winners = empty_nhwc(out.y.sizes(), x);
    out.places = per_pack(at::kInt);
  }
  launch(kFile, typed("apply_pool", x, text(',', size, training ? ",true" : ",false")),
         matrix.elementwise(matrix.rows, 1), x, x.size(2), x.size(3), side(2), side(3), matrix.rows,
         matrix.packs, stats, epilogue.relu, out.y, out.open, out.winners, out.places);
  return out;
}

NormGrads norm_backward(at::Tensor dy, at::Tensor more, const at::Tensor& x,
                        const at::Tensor& stats, const Applied& applied, Pool pool,
                        bool with_residual) {
  const Matrix matrix(x);
  const Reduction reduction(dy);
  const at::Tensor slopes = at::empty({3, x.size(1)}, stats.options());
  NormGrads grads{.x = {},
                  .gamma = at::empty({x.size(1)}, stats.options()),
                  .beta = at::empty({x.size(1)}, stats.options())};
  if (with_residual || more.defined()) grads.residual = empty_nhwc(dy.sizes(), dy);
  launch(kFile, typed("measure_backward", x), reduction.shape, dy, more,
         pool == Pool::none ? x : applied.winners, applied.open, Matrix(dy).rows, matrix.packs,
         stats, reduction.partials, grads.residual);
  if (grads.residual.defined()) dy = grads.residual;
  if (!with_residual) grads.residual.reset();
  more.reset();
  launch(kFile, "finish_backward", finishing(x), reduction.partials, reduction.partials.size(1),
         matrix.rows, stats, grads.gamma, grads.beta, slopes);
  grads.x = empty_nhwc(x.sizes(), x);
  if (pool == Pool::none) {
    launch(kFile, typed("apply_backward", x), matrix.elementwise(matrix.rows, kRows), dy, x,
           applied.open, matrix.rows, matrix.packs, slopes, grads.x);
  } else {
    const int64_t cells = x.size(0) * ceil_div(x.size(2), 2) * ceil_div(x.size(3), 2);
    launch(kFile, typed("apply_pool_backward", x, text(',', window(pool))),
           matrix.elementwise(cells, 1), dy, x, applied.places, x.size(2), x.size(3), dy.size(2),
           dy.size(3), cells, matrix.packs, slopes, grads.x);
  }
  return grads;
}

}  // namespace kindling::cuda
