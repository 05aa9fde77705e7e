// Prints what explain_missing_gpu tells a program, after mapping the libraries named as arguments.
#include <iostream>

#include <kindling/doctor/machine.h>
#include <kindling/doctor/system.h>

int main(int argc, char** argv) {
  using namespace kindling::doctor;
  for (int i = 1; i < argc; ++i) std::cerr << SharedLibrary(argv[i]).error();
  if (const auto check = explain_missing_gpu(false)) std::cout << to_json(*check) << '\n';
}
