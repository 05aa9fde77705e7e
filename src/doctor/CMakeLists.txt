# The doctor links neither LibTorch nor CUDA, so it builds and runs where they are broken.
find_package(nlohmann_json 3.9 REQUIRED)
set_target_properties(nlohmann_json::nlohmann_json PROPERTIES IMPORTED_GLOBAL ON)

set(table "${PROJECT_SOURCE_DIR}/third_party/versions.json")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
file(READ "${table}" versions)
file(CONFIGURE OUTPUT versions.inc CONTENT "R\"(${versions})\"\n")

# What programs that use LibTorch call.
add_library(kindling_doctor STATIC builds.cpp causes.cpp driver.cpp host.cpp json.cpp machine.cpp
            nvidia.cpp runtime.cpp system.cpp text.cpp)
target_include_directories(kindling_doctor PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(kindling_doctor PUBLIC kindling_headers
                      PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
