// The `inspect` command: what training would make of some files and folders.
#pragma once

#include <filesystem>
#include <vector>

namespace kindling::cli {

/// Prints classes, counts, and each file that is skipped or refused. With `decoded_dir`, writes
/// each image there as it was decoded. Returns 1 if a file is refused or none is found, else 0.
int inspect(const std::vector<std::filesystem::path>& paths,
            const std::filesystem::path& decoded_dir, bool json);

}  // namespace kindling::cli
