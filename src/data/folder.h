// Folders of images, with one subfolder a class. docs/images.md has the rules.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace kindling {

struct LabelledFiles {
  std::vector<std::string> paths;
  std::vector<int64_t> labels;
};

struct ImageFolder {
  std::vector<std::string> classes;  ///< Sorted.
  LabelledFiles train, val;
  std::vector<std::string> ignored = {};  ///< Files and folders left out, hidden ones aside.
};

/// Uses train/ with val/ or valid/ as given. Otherwise holds out `val_share` of each class, chosen
/// by `seed` and the files' names alone. Opens no file. Throws Error.
ImageFolder scan_folder(const std::filesystem::path& root, double val_share, int64_t seed);

/// The validation part if the folder has one, else all of it, labelled by position in `classes`.
/// Throws Error for a class that is not among them.
LabelledFiles scan_for_eval(const std::filesystem::path& root,
                            const std::vector<std::string>& classes);

/// Each path in turn: a folder's files at any depth, sorted; anything else as given, so that
/// reading it reports what is wrong. What a folder holds besides images is added to `ignored`.
std::vector<std::string> list_files(const std::vector<std::filesystem::path>& paths,
                                    std::vector<std::string>* ignored = nullptr);

}  // namespace kindling
