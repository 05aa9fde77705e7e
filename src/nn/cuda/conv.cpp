#include <kindling/nn/cuda/conv.h>

#include <kindling/nn/cuda/plans.h>

#include <ATen/ops/conv2d.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/empty.h>

namespace kindling::cuda {
namespace {

// The tensors of a graph. The first five are in memory; the others exist only inside the kernel.
enum Id : uint8_t { kX, kWeight, kY, kBias, kResidual, kConvolved, kAdded, kBiased };

/// cuDNN's names for the same few things, in each of the three directions.
struct Direction {
  const char* name;
  cudnnBackendDescriptorType_t operation;
  Descriptor::Name geometry, x, weight, y, alpha, beta;
};

constexpr Direction kForward{"forward",
                             CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};
constexpr Direction kInputGrad{"input-grad",
                               CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};
constexpr Direction kWeightGrad{"weight-grad",
                                CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA};

cudnnDataType_t data_type(at::ScalarType type) {
  if (type == at::kBFloat16) return CUDNN_DATA_BFLOAT16;
  return type == at::kHalf ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
}

Descriptor tensor(Id id, at::IntArrayRef sizes, at::ScalarType type) {
  const bool in_memory = id < kConvolved;
  const int64_t channels = sizes[1];
  const int64_t line = sizes[3] * channels;
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, int64_t{id})
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, in_memory ? data_type(type) : CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, !in_memory)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, int64_t{16})
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes.vec())
      .set(CUDNN_ATTR_TENSOR_STRIDES, std::vector<int64_t>{sizes[2] * line, 1, line, channels})
      .finalize();
}

Descriptor convolution(const Direction& direction, Geometry geometry, const Descriptor& x,
                       const Descriptor& weight, const Descriptor& y) {
  Descriptor shape(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  shape.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, int64_t{2})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, std::vector(2, geometry.padding))
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, std::vector(2, geometry.padding))
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, std::vector<int64_t>{1, 1})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, std::vector(2, geometry.stride))
      .finalize();
  return Descriptor(direction.operation)
      .set(direction.geometry, shape)
      .set(direction.x, x)
      .set(direction.weight, weight)
      .set(direction.y, y)
      .set(direction.alpha, 1.F)
      .set(direction.beta, 0.F)
      .finalize();
}

Descriptor pointwise(cudnnPointwiseMode_t mode, const std::vector<Descriptor>& inputs,
                     const Descriptor& output) {
  Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function.set(CUDNN_ATTR_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_DATA_FLOAT)
      .finalize();
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, inputs[0])
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, output);
  if (inputs.size() > 1) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, inputs[1]);
  return operation.finalize();
}

/// `tensors` are in the order of Id. With a bias, the convolution is followed by its epilogue.
bool run(const Direction& direction, Geometry geometry, const std::vector<at::Tensor>& tensors,
         bool relu = false) {
  const auto type = tensors[kX].scalar_type();
  const bool biased = tensors.size() > kBias;
  const bool added = biased && tensors[kResidual].defined();
  const auto operations = [&] {
    const auto stored = [&](Id id) { return tensor(id, tensors[id].sizes(), type); };
    const auto result = [&](Id id) { return tensor(id, tensors[kY].sizes(), type); };
    Descriptor last = result(biased ? kConvolved : kY);
    std::vector all{convolution(direction, geometry, stored(kX), stored(kWeight), last)};
    const auto add = [&](Id term, Id sum) {
      const Descriptor before = std::exchange(last, result(sum));
      all.push_back(pointwise(CUDNN_POINTWISE_ADD, {before, stored(term)}, last));
    };
    if (added) add(kResidual, kAdded);
    if (biased) add(kBias, relu ? kBiased : kY);
    if (relu) all.push_back(pointwise(CUDNN_POINTWISE_RELU_FWD, {last}, result(kY)));
    return all;
  };
  return run_cudnn(text(direction.name, ' ', type, tensors[kX].sizes(), tensors[kWeight].sizes(),
                        geometry.stride, ',', geometry.padding, ' ', biased, added, relu),
                   operations, tensors);
}

/// LibTorch's gradients, for the shapes that leave cuDNN without an acceptable engine.
auto plain_grads(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& weight,
                 Geometry geometry, bool of_input) {
  const auto [dx, dweight, dbias] =
      at::convolution_backward(dy, x, weight, {}, geometry.stride, geometry.padding, 1, false, 0, 1,
                               {of_input, !of_input, false});
  return (of_input ? dx : dweight).contiguous(at::MemoryFormat::ChannelsLast);
}

}  // namespace

at::Tensor empty_nhwc(at::IntArrayRef sizes, const at::Tensor& like) {
  return at::empty(sizes, like.options(), at::MemoryFormat::ChannelsLast);
}

at::Tensor empty_output(const at::Tensor& x, const at::Tensor& weight, Geometry geometry) {
  return empty_nhwc({x.size(0), weight.size(0), geometry.output(x.size(2), weight.size(2)),
                     geometry.output(x.size(3), weight.size(3))},
                    x);
}

at::Tensor conv(const at::Tensor& x, const at::Tensor& weight, Geometry geometry) {
  at::Tensor y = empty_output(x, weight, geometry);
  if (run(kForward, geometry, {x, weight, y})) return y;
  return at::conv2d(x, weight, {}, geometry.stride, geometry.padding)
      .contiguous(at::MemoryFormat::ChannelsLast);
}

at::Tensor conv_bias(const at::Tensor& x, const at::Tensor& weight, Geometry geometry,
                     const at::Tensor& bias, const at::Tensor& residual, bool relu) {
  const at::Tensor y = empty_output(x, weight, geometry);
  const std::vector tensors{x, weight, y, bias.view({1, -1, 1, 1}), residual};
  return run(kForward, geometry, tensors, relu) ? y : at::Tensor();
}

at::Tensor conv_input_grad(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& weight,
                           Geometry geometry) {
  at::Tensor dx = empty_nhwc(x.sizes(), x);
  if (run(kInputGrad, geometry, {dx, weight, dy})) return dx;
  return plain_grads(dy, x, weight, geometry, true);
}

at::Tensor conv_weight_grad(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& weight,
                            Geometry geometry) {
  at::Tensor dweight = empty_nhwc(weight.sizes(), weight);
  if (run(kWeightGrad, geometry, {x, dweight, dy})) return dweight;
  return plain_grads(dy, x, weight, geometry, false);
}

}  // namespace kindling::cuda
