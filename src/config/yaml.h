// YAML text to settings, and back.
#pragma once

#include <kindling/config/setting.h>

#include <string>

namespace kindling {

/// The keys of `yaml`, with a section's as `section.key`. `source` names it in errors.
Settings parse_yaml(std::string yaml, const std::string& source);

/// A setting's value as one line of YAML, quoted where it must be.
std::string to_yaml(const Setting& setting);

}  // namespace kindling
