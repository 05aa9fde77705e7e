// Listens to the dispatcher through the profiler's hook, which sees each call with its arguments.

// That hook's class has another layout without NDEBUG, and LibTorch is built with it.
#ifndef NDEBUG
#define NDEBUG
#endif

#include <kindling/infer/onnx/record.h>

#include <kindling/config/error.h>

#include <ATen/core/function_schema.h>
#include <ATen/ops/empty.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include <map>

namespace kindling::onnx {
namespace {

/// Changes with any write to the tensor, be it through another view or through a pointer.
std::pair<int64_t, size_t> fingerprint(const at::Tensor& tensor) {
  const at::Tensor dense = tensor.contiguous();
  const std::string_view bytes(static_cast<const char*>(dense.const_data_ptr()), dense.nbytes());
  return {tensor.is_inference() ? 0 : tensor._version(), std::hash<std::string_view>()(bytes)};
}

class Recorder {
 public:
  /// From now on, `tensor` depends on the input.
  at::Tensor follow(const at::Tensor& tensor) {
    const at::Tensor placeholder = at::empty(tensor.sizes(), tensor.options().device(at::kMeta));
    followed_.insert_or_assign(Key(tensor.getIntrusivePtr()),
                               Followed{placeholder, fingerprint(tensor)});
    return placeholder;
  }

  /// The placeholder for `tensor`, or else a copy.
  at::Tensor freeze(const at::Tensor& tensor, const std::string& reader) {
    if (!tensor.defined()) return tensor;
    const auto found = followed_.find(Key(tensor.getIntrusivePtr()));
    if (found == followed_.end()) return tensor.clone();
    if (found->second.fingerprint != fingerprint(tensor) && fault.empty()) {
      fault = reader +
              " reads a tensor that was changed through a view or a pointer. Use operators "
              "that return a new tensor";
    }
    return found->second.placeholder;
  }

  void begin(const at::RecordFunction& function, const c10::FunctionSchema& schema) {
    call_ = {.name = schema.name(), .arguments = {}, .results = {}};
    // Calls on constants alone leave a constant, unless they repeat it for each sample.
    wanted_ = call_.name == "aten::expand";
    const auto frozen = [&](const at::Tensor& tensor) {
      at::Tensor result = freeze(tensor, call_.name);
      wanted_ |= result.defined() && result.is_meta();
      return result;
    };
    for (size_t i = 0; i < function.inputs().size(); ++i) {
      c10::IValue value = function.inputs()[i];
      if (value.isTensor()) {
        value = value.toTensor().defined() ? frozen(value.toTensor()) : c10::IValue();
      } else if (value.isTensorList()) {
        std::vector<at::Tensor> tensors = value.toTensorVector();
        std::ranges::transform(tensors, tensors.begin(), frozen);
        value = tensors;
      }
      call_.arguments.emplace_back(schema.arguments().at(i).name(), value);
    }
  }

  void end(const at::RecordFunction& function) {
    if (!wanted_) return;
    for (const c10::IValue& value : function.outputs()) {
      if (value.isTensor()) call_.results.push_back(follow(value.toTensor()));
      if (!value.isTensorList()) continue;
      for (const at::Tensor& part : value.toTensorVector()) call_.results.push_back(follow(part));
    }
    calls.push_back(std::move(call_));
  }

  std::vector<Call> calls;
  std::string fault;  ///< Kept for later, since the hook swallows exceptions.

 private:
  /// A weak reference lets the data go, but keeps another tensor from taking the address.
  using Key = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  struct Followed {
    at::Tensor placeholder;
    std::pair<int64_t, size_t> fingerprint;
  };

  std::map<Key, Followed> followed_;
  Call call_;
  bool wanted_ = false;
};

/// Null during a call, so that the calls inside it, and the recorder's own, pass unheard.
thread_local Recorder* listener = nullptr;

struct Outermost : at::ObserverContext {
  Recorder* recorder = std::exchange(listener, nullptr);
};

std::unique_ptr<at::ObserverContext> on_begin(const at::RecordFunction& function) {
  if (listener == nullptr) return nullptr;
  const auto schema = function.operator_schema();
  if (!schema) return nullptr;
  auto call = std::make_unique<Outermost>();
  call->recorder->begin(function, *schema);
  return call;
}

void on_end(const at::RecordFunction& function, at::ObserverContext* call) {
  if (call == nullptr) return;
  Recorder* recorder = static_cast<Outermost*>(call)->recorder;
  recorder->end(function);
  listener = recorder;
}

}  // namespace

Recording record(const std::function<at::Tensor(const at::Tensor&)>& forward,
                 const at::Tensor& input) {
  Recorder recorder;
  Recording recording{.input = recorder.follow(input), .output = {}, .calls = {}};
  const auto hook = at::addThreadLocalCallback(
      at::RecordFunctionCallback(on_begin, on_end).needsInputs(true).needsOutputs(true));
  const auto unhook = c10::make_scope_exit([&] { at::removeCallback(hook); });
  listener = &recorder;
  const at::Tensor output = forward(input);
  if (std::exchange(listener, nullptr) == nullptr) throw Error("a call could not be recorded");

  recording.output = recorder.freeze(output, "the return statement");
  if (!recorder.fault.empty()) throw Error(recorder.fault);
  recording.calls = std::move(recorder.calls);
  return recording;
}

}  // namespace kindling::onnx
