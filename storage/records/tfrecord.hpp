// What the readers of TFRecord files share, whatever the payloads are.
#pragma once

#include "storage/records/tfrecord_framer.hpp"
#include "storage/tensorflow/example.hpp"

namespace actorflow {

/// Whether the file begins with a TFRecord, or is one whose first header is damaged.
bool is_tfrecord_file(const DataFile& file);

/// The damage of a record that is longer than this.
std::string describe_record_limit(size_t max_record_bytes);
/// However well it is compressed.
uint64_t most_decompressed_bytes(const DataFile& file);

/// Nothing if it does not match its checksum.
std::optional<std::string_view> checked_payload(const RawRecord& record);
inline constexpr std::string_view wrong_checksum = "the record's data does not match its checksum";

/// Has `reader` read the record. Gives what is wrong with it, or else nothing.
std::string_view read_example(const RawRecord& record, tensorflow::ExampleReader& reader);

/// Gives `Base`, a `RecordFile` or a `TableFile`, the members that are the same for all TFRecords.
template <class Base>
class TFRecords : public Base {
 public:
  TFRecords(const DataFile& file, const ReadOptions& options)
      : Base{file}, too_long_{describe_record_limit(options.max_record_bytes)} {}

  std::string framing() const override { return "TFRecord"; }
  std::unique_ptr<Framer> framer(size_t max_record_bytes) const override {
    return tfrecord_framer(max_record_bytes, too_long_.c_str(),
                           most_decompressed_bytes(this->file()));
  }
  std::string place(const RawRecord& record) const override {
    return this->file().name() + ", offset " + std::to_string(record.offset);
  }

 protected:
  Damage damage_of(std::span<const RawRecord> records, size_t index,
                   std::string_view problem) const {
    return {index, place(records[index]).append(": ").append(problem)};
  }

 private:
  std::string too_long_;
};

/// Decodes each payload as a string.
std::shared_ptr<const RecordFile> open_tfrecords(const DataFile& file, const ReadOptions& options);

}  // namespace actorflow
