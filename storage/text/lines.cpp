#include "storage/text/text_file.hpp"
#include "storage/text/text_framer.hpp"

namespace actorflow {
namespace {

class LineFile final : public TextRecords<RecordFile> {
 public:
  using TextRecords::TextRecords;

  std::string framing() const override { return "lines"; }
  std::unique_ptr<Framer> framer(size_t max_record_bytes) const override {
    return line_framer(max_record_bytes, BlankLines::keep);
  }
  Decoded decode(std::span<const RawRecord> records) const override {
    const auto count = static_cast<int64_t>(records.size());
    Tensor lines{DType::string, {count}};
    std::string scratch;
    std::ranges::transform(records, lines.mutable_values<std::string>().begin(),
                           [&](const RawRecord& record) { return as_utf8(record.bytes, scratch); });
    return {.rows = Rows::of_stacked(count, {std::move(lines)})};
  }
};

}  // namespace

std::unique_ptr<Framer> line_framer(size_t max_record_bytes, BlankLines blank_lines) {
  const auto find = [blank_lines](std::string_view text) {
    TextRecordEnd end{.size = find_byte(text, 0, '\n', '\r', '\0')};
    if (end.size < text.size() && text[end.size] == '\0') {
      end.damage = nul_damage;
      end.size = find_byte(text, end.size, '\n', '\r');
    }
    end.reached_end = end.size == text.size();
    end.is_blank = blank_lines == BlankLines::drop && trim_spaces(text.substr(0, end.size)).empty();
    return end;
  };
  return std::make_unique<TextFramer<decltype(find)>>(max_record_bytes, find);
}

Dataset read_lines(const Files& files, const ReadOptions& options) {
  const auto open = [](const DataFile& file) { return std::make_shared<const LineFile>(file); };
  return record_dataset(files, {{"line", {DType::string, {}}}}, open, options);
}

}  // namespace actorflow
