// Numbers and fields as text, whatever the process's locale.
#pragma once

#include <actorflow/kernel.hpp>

namespace actorflow::cpu {

/// Strings do not come from the device's memory, so a kernel that makes long ones asks first.
/// Throws if `count` times `bytes` would exceed the memory limit.
inline void require_room_for_text(KernelContext& c, int64_t count, int64_t bytes) {
  constexpr double not_worth_asking = 1 << 20;
  if (static_cast<double>(count) * static_cast<double>(bytes) > not_worth_asking)
    c.temporary(DType::uint8, {count, bytes});
}

/// Sets element `index` of `numbers`. Space around the number is ignored, and a float may be
/// hexadecimal, "inf" or "nan". False if the text is no such number.
using NumberParser = bool (*)(std::string_view text, void* numbers, int64_t index);
NumberParser number_parser(DType dtype);

/// Prints each number by a printf format, such as "%08.3" and 'f', that has no length modifier.
/// Integers take their own conversion.
void print_numbers(const Tensor& numbers, const std::string& flags, char conversion,
                   std::string* texts);

/// Splits the records of a CSV file, one at a time, as TensorFlow does.
class CsvSplitter {
 public:
  /// `columns` rise; empty is every column.
  CsvSplitter(char delimiter, bool quotes, std::vector<int64_t> columns)
      : delimiter_{delimiter}, quotes_{quotes}, columns_{std::move(columns)} {}

  /// The selected fields. Throws for a misplaced quote or line break before the last of them.
  const std::vector<std::string>& split(std::string_view record);

 private:
  /// These take a field, and leave `rest` at the delimiter after it or empty.
  std::string take_plain(std::string_view& rest) const;
  std::string take_quoted(std::string_view& rest) const;

  char delimiter_;
  bool quotes_;
  std::vector<int64_t> columns_;
  std::vector<std::string> fields_;
};

}  // namespace actorflow::cpu
