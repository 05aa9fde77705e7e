// Finds, verifies, caches and reads Fashion-MNIST.
#include <kindling/data/fashion_mnist.h>

#define ZLIB_CONST
#include <zlib.h>

#include <kindling/config/download.h>
#include <kindling/config/files.h>
#include <kindling/data/bytes.h>

#include <iostream>
#include <optional>

namespace kindling {
namespace {

namespace fs = std::filesystem;

constexpr const char* debian_folder = "/usr/share/datasets/fashion-mnist";
constexpr const char* upstream = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com";

/// Size and CRC-32 are of the unpacked content, since mirrors pack it differently. They catch
/// damage and mix-ups, not forgery.
struct KnownFile {
  const char* name;
  size_t size;
  uint32_t crc;
};

KnownFile images_file(bool train) {
  return train ? KnownFile{"train-images-idx3-ubyte", 47'040'016, 0xB4F29F28}
               : KnownFile{"t10k-images-idx3-ubyte", 7'840'016, 0x678FE0B1};
}

KnownFile labels_file(bool train) {
  return train ? KnownFile{"train-labels-idx1-ubyte", 60'008, 0x741A4657}
               : KnownFile{"t10k-labels-idx1-ubyte", 10'008, 0x80142C1F};
}

bool matches(std::string_view content, const KnownFile& known) {
  return content.size() == known.size &&
         crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size()) == known.crc;
}

/// What a gzip file's last 8 bytes say of its content.
KnownFile trailer(std::string_view packed, const std::string& source) {
  if (packed.size() < 18 || !packed.starts_with("\x1F\x8B")) throw Error(source, " is not gzip");
  const Bytes end{packed.substr(packed.size() - 8), false};
  return {"", static_cast<size_t>(end.number(4, 4)), static_cast<uint32_t>(end.number(0, 4))};
}

bool claims_to_be(std::string_view packed, const KnownFile& known, const std::string& source) {
  const KnownFile claim = trailer(packed, source);
  return claim.size == known.size && claim.crc == known.crc;
}

/// zlib checks the content against the trailer.
MappedFile gunzip(std::string_view packed, const std::string& source) {
  const size_t size = trailer(packed, source).size;
  if (size > size_t{1} << 30) throw Error(source, " is damaged, or unpacks to more than 1 GiB");
  const auto content = std::make_shared_for_overwrite<char[]>(size + 1);  // NOLINT(*-c-arrays)
  z_stream stream = {};
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef*>(content.get());
  stream.avail_out = size;
  const bool whole = inflateInit2(&stream, 16 + MAX_WBITS) == Z_OK &&
                     inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_in == 0;
  inflateEnd(&stream);
  if (!whole) throw Error(source, " is damaged or cut short");
  return {{content.get(), size}, content};
}

fs::path cached_path(const KnownFile& known) { return cache_dir() / "fashion-mnist" / known.name; }

std::optional<MappedFile> from_cache(const KnownFile& known) {
  if (std::error_code missing; !fs::exists(cached_path(known), missing)) return std::nullopt;
  const MappedFile file = map_file(cached_path(known));
  return matches(file.bytes, known) ? std::optional(file) : std::nullopt;
}

/// Unpacking takes many times as long as reading the result, so that is kept.
MappedFile unpack_and_cache(std::string_view packed, const KnownFile& known,
                            const std::string& source) {
  if (!claims_to_be(packed, known, source)) {
    throw Error(source, " is damaged, or is not Fashion-MNIST's ", known.name);
  }
  MappedFile content = gunzip(packed, source);
  try {
    write_file(cached_path(known), {content.bytes});
  } catch (const FileError& error) {
    std::cerr << text("Fashion-MNIST is not cached: ", error.what(), "\n");
  }
  return content;
}

MappedFile from_folder(const fs::path& folder, const KnownFile& known) {
  const fs::path plain = folder / known.name;
  if (fs::is_regular_file(plain)) return map_file(plain);
  const std::string source = plain.string() + ".gz";
  const MappedFile packed = map_file(source);
  if (!claims_to_be(packed.bytes, known, source)) return gunzip(packed.bytes, source);
  if (const auto cached = from_cache(known)) return *cached;
  return unpack_and_cache(packed.bytes, known, source);
}

MappedFile from_server(const std::string& url, const KnownFile& known) {
  if (const auto cached = from_cache(known)) return *cached;
  const std::string source = text(url, "/", known.name, ".gz");
  try {
    return unpack_and_cache(download(source), known, source);
  } catch (const Error& error) {
    throw Error(error.what(),
                ". Install the package dataset-fashion-mnist, "
                "or set data.root to a folder with its four files");
  }
}

}  // namespace

LabelledImages parse_idx(std::string_view images, std::string_view labels) {
  const Bytes image_bytes{images};
  const Bytes label_bytes{labels};
  if (image_bytes.number(0, 4) != 0x803 || label_bytes.number(0, 4) != 0x801) {
    throw Error("these are not IDX files of 8-bit images and labels");
  }
  const int64_t count = image_bytes.number(4, 4);
  const int64_t side = image_bytes.number(8, 4);
  if (count == 0 || side == 0 || side > 4096 || image_bytes.number(12, 4) != side) {
    throw Error("there must be square images of 1 to 4096 pixels a side, not ", count, " of ", side,
                " x ", image_bytes.number(12, 4));
  }
  if (std::ssize(images) != 16 + (count * side * side)) {
    throw Error("the image file has ", images.size(), " bytes, which is not ", count, " images");
  }
  if (label_bytes.number(4, 4) != count || std::ssize(labels) != 8 + count) {
    throw Error("the label file does not have one label for each of ", count, " images");
  }
  const auto* pixels = reinterpret_cast<const uint8_t*>(images.data());
  LabelledImages set = {side, {pixels + 16, pixels + images.size()}, {}};
  for (const uint8_t label : labels.substr(8)) {
    if (label > 9) throw Error("labels must be from 0 to 9, not ", int{label});
    set.labels.push_back(label);
  }
  return set;
}

LabelledImages fetch_fashion_mnist(const std::string& url, bool train) {
  const MappedFile labels = from_server(url, labels_file(train));
  return parse_idx(from_server(url, images_file(train)).bytes, labels.bytes);
}

LabelledImages read_fashion_mnist(const fs::path& root, bool train) {
  if (root.empty() && !fs::exists(debian_folder)) return fetch_fashion_mnist(upstream, train);
  const fs::path folder = root.empty() ? debian_folder : root;
  const MappedFile images = from_folder(folder, images_file(train));
  const MappedFile labels = from_folder(folder, labels_file(train));
  try {
    return parse_idx(images.bytes, labels.bytes);
  } catch (const Error& error) {
    throw Error((folder / images_file(train).name).string(), " and its labels: ", error.what());
  }
}

std::vector<std::string> fashion_mnist_classes() {
  return {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
          "Sandal",      "Shirt",   "Sneaker",  "Bag",   "Ankle boot"};
}

}  // namespace kindling
