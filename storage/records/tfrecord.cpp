#include "storage/records/tfrecord.hpp"

#include <cstring>

#include "schema/fail.hpp"
#include "storage/tensorflow/checksum.hpp"

namespace actorflow {
namespace {

class PayloadFile final : public TFRecords<RecordFile> {
 public:
  using TFRecords::TFRecords;

  Decoded decode(std::span<const RawRecord> records) const override {
    Decoded decoded;
    Tensor payloads{DType::string, {std::ssize(records)}};
    const std::span<std::string> texts = payloads.mutable_values<std::string>();
    int64_t count = 0;
    for (size_t i = 0; i < records.size(); ++i) {
      if (const auto payload = checked_payload(records[i])) {
        texts[count++] = *payload;
      } else {
        decoded.damage.push_back(damage_of(records, i, wrong_checksum));
      }
    }
    decoded.rows = Rows::of_stacked(count, {payloads.rows(0, count)});
    return decoded;
  }
};

}  // namespace

bool is_tfrecord_file(const DataFile& file) {
  if (starts_with_tfrecord(file.head(tfrecord_header_bytes))) return true;
  constexpr size_t sample = size_t{1} << 20;
  const std::string head = file.head(sample);
  // Every header holds a zero byte.
  if (head.find('\0') == std::string::npos) return false;
  const std::string name = std::filesystem::path{file.name()}.filename();
  return name.find(".tfrec") != std::string::npos || holds_tfrecord(head);
}

std::string describe_record_limit(size_t max_record_bytes) {
  return fmt::format(
      "the record's length is past the limit of {} bytes: if it is right, raise "
      "max_record_bytes (--max-record-bytes)",
      max_record_bytes);
}

uint64_t most_decompressed_bytes(const DataFile& file) {
  constexpr uint64_t best_deflate_ratio = 1032;
  return file.size() * (file.compression() == Compression::none ? 1 : best_deflate_ratio);
}

std::optional<std::string_view> checked_payload(const RawRecord& record) {
  const std::string_view payload =
      record.bytes.substr(0, record.bytes.size() - tfrecord_footer_bytes);
  uint32_t stored = 0;
  std::memcpy(&stored, payload.end(), sizeof stored);
  if (!tensorflow::Checksum{}.add(payload).matches(stored)) return std::nullopt;
  return payload;
}

std::string_view read_example(const RawRecord& record, tensorflow::ExampleReader& reader) {
  const std::optional<std::string_view> payload = checked_payload(record);
  if (!payload) return wrong_checksum;
  return reader.try_read(*payload) ? std::string_view{} : tensorflow::not_an_example;
}

std::shared_ptr<const RecordFile> open_tfrecords(const DataFile& file, const ReadOptions& options) {
  return std::make_shared<PayloadFile>(file, options);
}

Dataset read_tfrecords(const Files& files, const ReadOptions& options) {
  return record_dataset(
      files, {{"record", {DType::string, {}}}},
      [options](const DataFile& file) { return open_tfrecords(file, options); }, options);
}

}  // namespace actorflow
