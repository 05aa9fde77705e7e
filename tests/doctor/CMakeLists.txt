# The doctor is tested as users run it, against a scripted driver and fake roots.
add_library(fake_nvidia MODULE fake_nvidia.cpp)
add_executable(missing_gpu missing_gpu.cpp)
target_link_libraries(missing_gpu PRIVATE kindling_doctor)
set_target_properties(missing_gpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(doctor_tests builds_test.cpp docs_test.cpp driver_test.cpp fake_machine.cpp
               proofs_test.cpp runtime_test.cpp software_test.cpp)
target_link_libraries(doctor_tests PRIVATE kindling_doctor_program nlohmann_json::nlohmann_json
                      GTest::gmock GTest::gtest_main)
target_compile_definitions(doctor_tests PRIVATE
                           DOCTOR="$<TARGET_FILE:kindling-doctor>"
                           FAKE_NVIDIA="$<TARGET_FILE:fake_nvidia>"
                           MISSING_GPU="$<TARGET_FILE:missing_gpu>"
                           SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(doctor_tests kindling-doctor fake_nvidia missing_gpu)

include(GoogleTest)
gtest_discover_tests(doctor_tests TEST_PREFIX doctor. NO_PRETTY_VALUES)
