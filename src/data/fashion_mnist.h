// Fashion-MNIST, by Zalando Research (MIT licence): 70,000 small gray images of clothes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace kindling {

struct LabelledImages {
  int64_t side = 0;
  std::vector<uint8_t> pixels;  ///< Gray, one square image after another.
  std::vector<int64_t> labels;
};

/// The training or the test part. `root` holds the four IDX files, gzipped or plain, of this set or
/// one in its format. An empty `root` means Debian's package or else a download. Throws Error.
LabelledImages read_fashion_mnist(const std::filesystem::path& root, bool train);

/// From the cache, or else from the server at `url`. Throws Error for other content.
LabelledImages fetch_fashion_mnist(const std::string& url, bool train);

/// From the content of two IDX files: square images, and their labels from 0 to 9. Throws Error.
LabelledImages parse_idx(std::string_view images, std::string_view labels);

std::vector<std::string> fashion_mnist_classes();

}  // namespace kindling
