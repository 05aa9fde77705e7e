// The GPU's side of conv_norm(), for the shapes that it has checked.
#pragma once

#include <kindling/nn/cuda/conv.h>
#include <kindling/nn/epilogue.h>
#include <kindling/nn/execution.h>

namespace kindling::cuda {

/// With the batch's statistics, and with gradients.
at::Tensor conv_norm_training(const at::Tensor& x, const at::Tensor& weight, Geometry geometry,
                              const NormState& norm, const Epilogue& epilogue);

/// Adds to `folded` the forms of it that it needs.
at::Tensor conv_norm_inference(const at::Tensor& x, Folded& folded, Geometry geometry,
                               Epilogue epilogue);

}  // namespace kindling::cuda
