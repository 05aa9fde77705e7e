// Plug-ins by name: models, data sets and tasks.
#pragma once

#include <kindling/config/config.h>
#include <kindling/config/error.h>

#include <map>
#include <string>
#include <vector>

namespace kindling {

template <typename Entry>
class Registry {
 public:
  /// Runs before `main`, so a name that is taken twice is reported when it is asked for.
  static bool add(const std::string& name, Entry entry) {
    entries().emplace(name, std::move(entry));
    return true;
  }

  /// `kind` is what an error calls the entry.
  static const Entry& find(const char* kind, const std::string& name) {
    if (entries().count(name) > 1) throw Error("two ", kind, "s are registered as '", name, "'");
    if (const auto found = entries().find(name); found != entries().end()) return found->second;
    std::vector<std::string> known;
    for (const auto& entry : entries()) known.push_back(entry.first);
    throw UsageError("there is no ", kind, " '", name, "'.", did_you_mean(name, known),
                     " This program has: ", known.empty() ? "none" : joined(known));
  }

 private:
  static std::multimap<std::string, Entry>& entries() {
    static std::multimap<std::string, Entry> all;
    return all;
  }
};

}  // namespace kindling
