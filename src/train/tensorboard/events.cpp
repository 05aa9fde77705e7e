// Writes each epoch's figures as TensorBoard events. This folder can be deleted.
#include <kindling/config/files.h>
#include <kindling/train/record.h>

#include <bit>
#include <cstring>
#include <ctime>
#include <fstream>

namespace kindling {
namespace {

template <typename Number>
std::string raw(Number value) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// The little of Protocol Buffers that event.proto and summary.proto need.

enum class Wire : uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

std::string field(int number, Wire wire, const std::string& value) {
  return varint((number << 3) | static_cast<int>(wire)) +
         (wire == Wire::bytes ? varint(value.size()) : "") + value;
}

/// CRC-32C, masked as TFRecord files have it.
std::string checksum(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const uint8_t byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78U);
  }
  return raw(std::rotr(~crc, 15) + 0xA282EAD8U);
}

/// Where a record's time is: after its length, the length's checksum and the field's tag.
constexpr size_t time_offset = 13;

std::string record(double time, const std::string& fields) {
  const std::string event = field(1, Wire::fixed64, raw(time)) + fields;
  const std::string length = raw<uint64_t>(event.size());
  return length + checksum(length) + event + checksum(event);
}

/// The same history and start always give the same bytes.
std::string events(const std::vector<EpochRecord>& history, double time) {
  std::string bytes = record(time, field(3, Wire::bytes, "brain.Event:2"));
  for (const EpochRecord& epoch : history) {
    std::string summary;
    for (const auto& [name, value] : epoch.values) {
      if (name == "seconds") time += value;
      const std::string scalar = field(2, Wire::fixed32, raw(static_cast<float>(value)));
      summary += field(1, Wire::bytes, field(1, Wire::bytes, name) + scalar);
    }
    const std::string step = field(2, Wire::varint, varint(epoch.epoch));
    bytes += record(time, step + field(5, Wire::bytes, summary));
  }
  return bytes;
}

/// Appends, since a running TensorBoard keeps the file open. That also completes a record that a
/// crash tore. Where a resumed run has another past than the file, the file is replaced.
void write_events(const RunRecord& run) {
  const std::filesystem::path path = run.folder / "events.out.tfevents.kindling";
  const std::string present = std::filesystem::exists(path) ? read_file(path) : "";
  auto start = static_cast<double>(std::time(nullptr));
  if (present.size() >= time_offset + sizeof start) {
    std::memcpy(&start, &present[time_offset], sizeof start);
  }
  const std::string wanted = events(run.history, start);
  if (!wanted.starts_with(present)) {
    write_file(path, {wanted});
  } else if (!(std::ofstream(path, std::ios::app) << wanted.substr(present.size()) << std::flush)) {
    throw FileError("write", path, std::generic_category().message(errno));
  }
}

const bool added = add_observer({.after_epoch = write_events});

}  // namespace
}  // namespace kindling
