// One recorded call, as the rule that translates it sees it.
#pragma once

#include <kindling/infer/onnx/graph.h>
#include <kindling/infer/onnx/record.h>

namespace kindling::onnx {

/// A graph, and the names that placeholders have in it.
struct Translation {
  Graph graph;
  std::map<const c10::TensorImpl*, Name> names;
  int64_t batch = 0;

  /// Of a placeholder, or of a new constant for any other tensor or number. Empty for None.
  Name name_of(const c10::IValue& value);
};

struct Step {
  Translation& to;
  const Call& call;
  size_t index;  ///< Which of the call's results is wanted.
  Ints shape;    ///< Of that result, with `kDynamic`.

  /// An argument, by its name in the operator's schema. None if this overload has no such one.
  c10::IValue operator[](std::string_view argument) const;
  Name in(std::string_view argument) const { return to.name_of((*this)[argument]); }

  /// The first argument, and its size along an axis.
  const at::Tensor& self() const { return call.arguments.at(0).second.toTensor(); }
  Name x() const { return to.name_of(self()); }
  int64_t size(int64_t axis) const { return self().size(axis); }

  /// An argument that is an axis of the first, counted from the front.
  int64_t axis(std::string_view argument) const {
    return c10::maybe_wrap_dim((*this)[argument].toInt(), self().dim());
  }
  double real(std::string_view argument) const { return (*this)[argument].toScalar().toDouble(); }

  Name node(const std::string& type, const std::vector<Name>& inputs,
            const Attributes& attributes = {}) const {
    return to.graph.node(type, inputs, attributes);
  }
  Name number(double value) const { return to.graph.number(static_cast<float>(value)); }
  Name list(const Ints& values) const { return to.graph.list(values); }
};

/// Adds the nodes for a step, and returns its result. Throws Error for what ONNX cannot express.
using Rule = std::function<Name(const Step&)>;

/// By the operator's name, without `aten::` and an in-place form's `_`.
const std::map<std::string, Rule>& rules();

}  // namespace kindling::onnx
