# The set-up is tested end to end on a copy of the tree, with a tiny LibTorch served on loopback.
foreach(name fetch launchers packages)
  add_test(NAME setup.${name} COMMAND "${KINDLING_PYTHON}" -B -m unittest -v ${name}_test
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(setup.${name} PROPERTIES ENVIRONMENT
                       "CXX=${CMAKE_CXX_COMPILER};FAKE_NVIDIA=$<TARGET_FILE:fake_nvidia>")
endforeach()
