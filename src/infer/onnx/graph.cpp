// The encoding of onnx.proto. It uses protozero, since LibTorch's own protobuf clashes with others.
#include <kindling/infer/onnx/graph.h>

#include <kindling/config/error.h>

#include <protozero/pbf_writer.hpp>

#include <bit>

namespace kindling::onnx {
namespace {

using Message = protozero::pbf_writer;

constexpr int kIrVersion = 8;
constexpr int kOpset = 17;
constexpr int kFloat = 1;
constexpr int kInt64 = 7;
static_assert(std::endian::native == std::endian::little);

void write_attribute(Message attribute, const Attributes::value_type& entry) {
  const auto& [name, value] = entry;
  attribute.add_string(/*name*/ 1, name);
  if (const auto* number = std::get_if<double>(&value)) {
    attribute.add_float(/*f*/ 2, static_cast<float>(*number));
    attribute.add_enum(/*type*/ 20, /*FLOAT*/ 1);
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    attribute.add_int64(/*i*/ 3, *integer);
    attribute.add_enum(/*type*/ 20, /*INT*/ 2);
  } else if (const auto* word = std::get_if<std::string>(&value)) {
    attribute.add_string(/*s*/ 4, *word);
    attribute.add_enum(/*type*/ 20, /*STRING*/ 3);
  } else {
    for (const int64_t item : std::get<Ints>(value)) attribute.add_int64(/*ints*/ 8, item);
    attribute.add_enum(/*type*/ 20, /*INTS*/ 7);
  }
}

void write_node(Message node, const std::string& type, const std::vector<Name>& inputs,
                const Name& output, const Attributes& attributes) {
  for (const Name& input : inputs) node.add_string(/*input*/ 1, input);
  node.add_string(/*output*/ 2, output);
  node.add_string(/*name*/ 3, output);
  node.add_string(/*op_type*/ 4, type);
  for (const auto& entry : attributes) write_attribute({node, /*attribute*/ 5}, entry);
}

void write_port(Message port, const Name& name, const Ints& shape) {
  port.add_string(/*name*/ 1, name);
  Message type(port, /*type*/ 2);
  Message tensor(type, /*tensor_type*/ 1);
  tensor.add_enum(/*elem_type*/ 1, kFloat);
  Message sizes(tensor, /*shape*/ 2);
  for (const int64_t size : shape) {
    Message dimension(sizes, /*dim*/ 1);
    size == kDynamic ? dimension.add_string(/*dim_param*/ 2, "batch")
                     : dimension.add_int64(/*dim_value*/ 1, size);
  }
}

}  // namespace

Name Graph::node(const std::string& type, const std::vector<Name>& inputs,
                 const Attributes& attributes) {
  Name output = text(type, '_', ++values_);
  Message graph(bytes_);
  write_node({graph, /*node*/ 1}, type, inputs, output, attributes);
  return output;
}

Name Graph::floats(const float* values, const Ints& shape) {
  return constant(kFloat, values, sizeof *values, shape);
}

Name Graph::integers(const int64_t* values, const Ints& shape) {
  return constant(kInt64, values, sizeof *values, shape);
}

Name Graph::constant(int type, const void* values, size_t item_size, const Ints& shape) {
  size_t size = item_size;
  for (const int64_t extent : shape) size *= extent;
  if (bytes_.size() + size > 2'000'000'000) throw Error("an ONNX file holds at most 2 GB");

  Name name = text("constant_", ++values_);
  Message graph(bytes_);
  Message tensor(graph, /*initializer*/ 5);
  for (const int64_t extent : shape) tensor.add_int64(/*dims*/ 1, extent);
  tensor.add_enum(/*data_type*/ 2, type);
  tensor.add_string(/*name*/ 8, name);
  tensor.add_bytes(/*raw_data*/ 9, static_cast<const char*>(values), size);
  return name;
}

std::string Graph::finish(const Ints& input_shape, const Name& output, const Ints& output_shape,
                          const std::map<std::string, std::string>& metadata) {
  Message graph(bytes_);
  write_node({graph, /*node*/ 1}, "Identity", {output}, "output", {});
  graph.add_string(/*name*/ 2, "forward");
  write_port({graph, /*input*/ 11}, kInput, input_shape);
  write_port({graph, /*output*/ 12}, "output", output_shape);

  std::string file;
  Message model(file);
  model.add_int64(/*ir_version*/ 1, kIrVersion);
  model.add_string(/*producer_name*/ 2, "Kindling");
  model.add_message(/*graph*/ 7, bytes_);
  Message(model, /*opset_import*/ 8).add_int64(/*version*/ 2, kOpset);
  for (const auto& [key, value] : metadata) {
    Message entry(model, /*metadata_props*/ 14);
    entry.add_string(/*key*/ 1, key);
    entry.add_string(/*value*/ 2, value);
  }
  return file;
}

}  // namespace kindling::onnx
