#include <kindling/nn/cuda/lowering.h>

#include <kindling/config/error.h>
#include <kindling/nn/kernel.h>

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>

namespace kindling::cuda {

at::Tensor nhwc(const at::Tensor& x, at::ScalarType type) {
  if (!x.defined()) return x;
  const bool ready = x.scalar_type() == type && x.is_contiguous(at::MemoryFormat::ChannelsLast) &&
                     reinterpret_cast<uintptr_t>(x.data_ptr()) % 16 == 0;
  return ready ? x : x.to(type, false, true, at::MemoryFormat::ChannelsLast);
}

Lowering::Lowering(at::IntArrayRef input, const at::Tensor& weight, Geometry geometry,
                   at::ScalarType type, bool with_input_grad)
    : channels_(weight.size(1)),
      kernel_(weight.size(2)),
      window_(kernel_ * kernel_ * channels_ <= 32 ? kernel_ : geometry.stride),
      taps_(patched() ? ceil_div(kernel_, window_) : kernel_),
      geometry_(geometry),
      type_(type),
      with_input_grad_(with_input_grad) {
  const Narrow narrow{.inputs = patched() ? patch_channels() : channels_,
                      .outputs = weight.size(0),
                      .taps = taps_,
                      .padding = this->geometry().padding,
                      .height = input_side(input[2]),
                      .width = input_side(input[3])};
  if (this->geometry().stride == 1 && narrow.covered(weight.device(), type) &&
      (!with_input_grad || narrow.mirrored().covered(weight.device(), type))) {
    narrow_ = narrow;
  }
}

int64_t Lowering::patch_channels() const { return ceil_div(window_ * window_ * channels_, 8) * 8; }

int64_t Lowering::input_side(int64_t original) const {
  return patched() ? geometry_.output(original, kernel_) + taps_ - 1 : original;
}

at::Tensor Lowering::patches(const at::Tensor& x, Geometry from, int64_t height,
                             int64_t width) const {
  at::Tensor out = at::empty({x.size(0), patch_channels(), height, width}, x.options().dtype(type_),
                             at::MemoryFormat::ChannelsLast);
  const int64_t packs =
      c10::checked_convert<int>(out.numel(), "the size of a first layer's input") / 8;
  launch("patches.cu",
         text("gather_patches<", kernel_type(x.scalar_type()), ',', kernel_type(type_), ',',
              channels_, ',', window_, '>'),
         {.blocks = {ceil_div(packs, 256), 1}, .threads = {256, 1}, .early = true},
         x.contiguous(at::MemoryFormat::ChannelsLast), x.size(2), x.size(3), from.stride,
         from.padding, height, width, packs, out);
  return out;
}

at::Tensor Lowering::input(const at::Tensor& original) const {
  if (!patched()) return nhwc(original, type_);
  return patches(original, geometry_, input_side(original.size(2)), input_side(original.size(3)));
}

at::Tensor Lowering::weight(const at::Tensor& original) const {
  const at::Tensor w = patched() ? patches(original, {.stride = window_}, taps_, taps_) : original;
  return narrow_ ? narrow_->arrange(w, with_input_grad_) : nhwc(w, type_);
}

std::pair<at::Tensor, at::Tensor> Lowering::forward(const at::Tensor& x, const at::Tensor& w,
                                                    bool measure) const {
  return narrow_ ? narrow_->forward(x, w, measure)
                 : std::pair(conv(x, w, geometry()), at::Tensor());
}

at::Tensor Lowering::input_grad(const at::Tensor& dy, const at::Tensor& x,
                                const at::Tensor& w) const {
  return narrow_ ? narrow_->mirrored().forward(dy, w[1], false).first
                 : conv_input_grad(dy, x, w, geometry());
}

at::Tensor Lowering::weight_grad(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& w,
                                 const at::Tensor& original) const {
  at::Tensor grad = narrow_ ? narrow_->weight_grad(dy, x) : conv_weight_grad(dy, x, w, geometry());
  if (patched()) {
    grad = grad.narrow(1, 0, window_ * window_ * channels_)
               .unflatten(1, {window_, window_, channels_})
               .permute({0, 3, 4, 1, 5, 2})
               .reshape({grad.size(0), channels_, taps_ * window_, taps_ * window_})
               .narrow(2, 0, kernel_)
               .narrow(3, 0, kernel_);
  }
  if (grad.dtype() == original.dtype() && grad.strides() == original.strides()) return grad;
  return at::empty_like(original).copy_(grad);
}

}  // namespace kindling::cuda
