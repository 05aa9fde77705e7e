# kindling_embed_kernels(TARGET FILE...) puts the text of .cu and .cuh files into TARGET, for
# kindling::launch() to compile at run time. No CUDA toolkit is involved.
function(kindling_embed_kernels target)
  foreach(file IN LISTS ARGN)
    get_filename_component(file "${file}" ABSOLUTE)
    get_filename_component(name "${file}" NAME)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
    file(READ "${file}" source)
    string(APPEND entries "  kindling::kernel_sources()[\"${name}\"] = R\"kernel(${source})kernel\";\n")
  endforeach()
  string(MD5 id "${ARGN}")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels_${id}.cpp")
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include <kindling/nn/kernel_sources.h>
static const bool embedded = [] {
@entries@  return true;
}();
]])
  target_sources(${target} PRIVATE "${output}")
endfunction()
