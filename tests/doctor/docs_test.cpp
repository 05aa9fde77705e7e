// docs/troubleshooting.md has exactly one row for each cause that the code can name.
#include <kindling/doctor/causes.h>

#include "fake_machine.h"

namespace kindling::doctor {
namespace {

TEST(Docs, TroubleshootingHasARowForEachCause) {
  const auto page = read_text(SOURCE_DIR "/docs/troubleshooting.md");
  Strings rows;
  for (const auto& line : split(page.substr(0, page.find("## Prevented")), '\n')) {
    if (const auto cause = capture(line, "^\\| `([a-z0-9-]+)` \\|"); !cause.empty())
      rows.push_back(cause);
  }
  Strings causes;
  for (const auto& entry : fixes()) causes.push_back(entry.first);
  EXPECT_THAT(rows, testing::UnorderedElementsAreArray(causes));
}

}  // namespace
}  // namespace kindling::doctor
