// Whole files, read and written safely.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace kindling {

/// Throws Error with the path and the system's reason.
std::string read_file(const std::filesystem::path& path);

/// Replaces `path` with the concatenated `parts`, creating its folder. After a crash or a full
/// disk it holds the old content or the new, never a mix. Throws Error.
void write_file(const std::filesystem::path& path, const std::vector<std::string_view>& parts);

/// The per-user cache: $KINDLING_CACHE, or else kindling/ in $XDG_CACHE_HOME or ~/.cache.
std::filesystem::path cache_dir();

}  // namespace kindling
