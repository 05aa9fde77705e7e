// The GPU's side of conv_norm(), for the shapes that it has checked.
#pragma once

#include <kindling/nn/cuda/conv.h>
#include <kindling/nn/epilogue.h>
#include <kindling/nn/execution.h>

namespace kindling::cuda {

/// With the batch's statistics, and with gradients.
at::Tensor conv_norm_training(const at::Tensor& x, const at::Tensor& weight, Geometry geometry,
                              const NormState& norm, const Epilogue& epilogue);

/// Brings folded fp32 weights into the type and layout that `conv_norm_inference` reads.
Folded pack_folded(const Folded& folded, Geometry geometry, at::ScalarType type);

/// `kernel` is the side of the convolution's window.
at::Tensor conv_norm_inference(const at::Tensor& x, const Folded& packed, int64_t kernel,
                               Geometry geometry, const Epilogue& epilogue);

}  // namespace kindling::cuda
