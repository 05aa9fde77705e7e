cmake_minimum_required(VERSION 3.22)
project(kindling VERSION 0.1.0 LANGUAGES CXX)

option(KINDLING_TESTS "Build the tests" OFF)
option(KINDLING_DOCTOR_ONLY "Build only the doctor, which needs no LibTorch" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
include(cmake/build.cmake)

add_subdirectory(src/doctor)
if(KINDLING_DOCTOR_ONLY)
  return()
endif()

add_subdirectory(third_party)
add_subdirectory(src)
if(KINDLING_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
