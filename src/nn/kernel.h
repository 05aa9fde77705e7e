// Runs a kernel of an embedded .cu file. NVRTC compiles it for the GPU at hand, once per machine.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <concepts>
#include <string>
#include <tuple>

namespace kindling {

struct Launch {
  std::array<int64_t, 2> blocks;
  std::array<int64_t, 2> threads;
  int64_t shared_bytes = 0;
  bool early = false;  ///< Only for a kernel that starts with `await_inputs()`.
};

inline int64_t ceil_div(int64_t count, int64_t per_group) {
  return (count + per_group - 1) / per_group;
}

/// How the kernels spell an element type: `float`, `bf16` or `fp16`.
std::string kernel_type(at::ScalarType type);

/// Takes the addresses of the kernel's arguments. `launch` is the convenient form.
void launch_kernel(const std::string& file, const std::string& name, const Launch& shape,
                   void** arguments);

template <typename T>
auto kernel_argument(const T& value) {
  if constexpr (std::same_as<T, at::Tensor>) {
    return value.defined() ? value.data_ptr() : nullptr;
  } else if constexpr (std::integral<T>) {
    return c10::checked_convert<int>(static_cast<int64_t>(value), "a kernel's int");
  } else if constexpr (std::floating_point<T>) {
    return static_cast<float>(value);
  } else {
    return value;
  }
}

/// Queues kernel `name`, such as "apply<bf16>", on the current stream. The kernel gets a tensor as
/// a pointer (null if undefined), any integer or bool as `int`, any real as `float`, and a struct
/// as it is.
template <typename... Arguments>
void launch(const std::string& file, const std::string& name, const Launch& shape,
            const Arguments&... arguments) {
  std::tuple values{kernel_argument(arguments)...};
  auto addresses = std::apply(
      [](auto&... value) { return std::array<void*, sizeof...(value)>{&value...}; }, values);
  launch_kernel(file, name, shape, addresses.data());
}

}  // namespace kindling
