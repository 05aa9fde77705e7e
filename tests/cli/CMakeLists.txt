# These run the built programs as a user does. Only `pretrained` needs more than Python itself.
set(programs "KINDLING_PROGRAM=$<TARGET_FILE:kindling-cli>" "CLASSIFY=$<TARGET_FILE:classify>"
             "WITH_EXAMPLES=$<TARGET_FILE:with-examples>")

function(add_program_test name python)
  add_test(NAME cli.${name} COMMAND "${python}" -B -m unittest -v ${name}_test
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(cli.${name} PROPERTIES ENVIRONMENT "${programs}")
endfunction()

foreach(name extending interruptions photos)
  add_program_test(${name} "${KINDLING_PYTHON}")
endforeach()
if(KINDLING_TEST_PYTHON)
  add_program_test(pretrained "${KINDLING_TEST_PYTHON}")
endif()
