// kindling-doctor, the program behind ./selftest.
#include <iostream>
#include <stdexcept>

#include <kindling/doctor/program/probes.h>
#include <kindling/doctor/program/report.h>
#include <kindling/doctor/program/selftest.h>

int main(int argc, char** argv) {
  using namespace kindling::doctor;
  try {
    const auto options = parse_options(argc, argv);
    if (options.help) {
      std::cout << usage;
      return 0;
    }
    if (!options.probe.empty()) {
      // On a line of its own, whatever the library has printed.
      const auto answer = answer_probe(options.probe);
      std::cout << '\n' << answer << '\n' << std::flush;
      return 0;
    }
    return options.choose ? print_choice(options) : selftest(options);
  } catch (const std::invalid_argument& error) {
    std::cerr << "selftest: " << redact(error.what()) << ". See ./selftest --help\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "selftest: " << redact(error.what()) << '\n';
    return 1;
  }
}
