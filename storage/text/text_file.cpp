#include "storage/text/text_file.hpp"

#include <iconv.h>
#include <simdjson.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "schema/fail.hpp"
#include "storage/text/scan.hpp"

namespace actorflow {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

struct WideEncoding {
  Encoding encoding;
  const char* name;
  std::string_view mark;
  bool is_big_endian;
};

/// UTF-32LE comes first, since its mark begins with that of UTF-16LE.
constexpr std::array wide_encodings{
    WideEncoding{Encoding::utf32le, "UTF-32LE", "\xFF\xFE\0\0"sv, false},
    WideEncoding{Encoding::utf32be, "UTF-32BE", "\0\0\xFE\xFF"sv, true},
    WideEncoding{Encoding::utf16le, "UTF-16LE", "\xFF\xFE"sv, false},
    WideEncoding{Encoding::utf16be, "UTF-16BE", "\xFE\xFF"sv, true},
};

const WideEncoding& wide(Encoding encoding) {
  return *std::ranges::find(wide_encodings, encoding, &WideEncoding::encoding);
}

class Utf8Converter {
 public:
  explicit Utf8Converter(const char* from) : state_{iconv_open("UTF-8", from)} {
    if (reinterpret_cast<intptr_t>(state_) == -1) {
      fail(ErrorCode::unimplemented, "this system's iconv cannot convert {} to UTF-8", from);
    }
  }
  Utf8Converter(const Utf8Converter&) = delete;
  Utf8Converter& operator=(const Utf8Converter&) = delete;
  ~Utf8Converter() { iconv_close(state_); }

  /// Moves the whole characters at the front of `input` to `output`. False if it met a broken one.
  bool convert(std::span<char>& input, std::string& output) {
    const size_t before = output.size();
    size_t room = input.size() * 3;
    output.resize(before + room);
    char* from = input.data();
    char* to = output.data() + before;
    size_t left = input.size();
    const bool is_broken =
        iconv(state_, &from, &left, &to, &room) == static_cast<size_t>(-1) && errno == EILSEQ;
    output.resize(output.size() - room);
    input = input.last(left);
    return !is_broken;
  }

 private:
  iconv_t state_;
};

/// A broken character becomes a NUL, which makes just its own record damaged.
class WideSource final : public ByteSource {
 public:
  WideSource(std::unique_ptr<ByteSource> source, const WideEncoding& encoding, uint64_t from,
             uint64_t to)
      : source_{std::move(source)},
        converter_{encoding.name},
        unit_{encoding.mark.size()},
        to_skip_{from},
        to_give_{to > from ? to - from : 0} {}

  size_t read(char* data, size_t size) override {
    while (given_ == text_.size()) {
      if (to_give_ == 0 || !refill()) return 0;
      given_ = std::min<uint64_t>(to_skip_, text_.size());
      to_skip_ -= given_;
    }
    size = std::min<uint64_t>({size, text_.size() - given_, to_give_});
    std::memcpy(data, text_.data() + given_, size);
    given_ += size;
    to_give_ -= size;
    return size;
  }

 private:
  /// False at the end.
  bool refill() {
    const size_t count = source_->read(input_.data() + held_, input_.size() - held_);
    if (count == 0 && held_ == 0) return false;
    text_.clear();
    std::span<char> rest{input_.data(), held_ + count};
    while (!converter_.convert(rest, text_)) {
      text_ += '\0';
      rest = rest.subspan(std::min(unit_, rest.size()));
    }
    if (count == 0) {
      text_ += '\0';
      rest = rest.last(0);
    }
    held_ = rest.size();
    std::memmove(input_.data(), rest.data(), held_);
    return true;
  }

  std::unique_ptr<ByteSource> source_;
  Utf8Converter converter_;
  size_t unit_;
  uint64_t to_skip_;
  uint64_t to_give_;
  std::array<char, 16 << 10> input_{};
  /// The start of a character, at the front of `input_`.
  size_t held_ = 0;
  std::string text_;
  size_t given_ = 0;
};

/// Besides white space, text has colour codes, the end mark of DOS and some separators.
bool is_control(uint32_t code) {
  return code < ' ' &&
         "\t\n\v\f\r\x01\x1A\x1B\x1E\x1F"sv.find(static_cast<char>(code)) == std::string_view::npos;
}

/// How many characters of `head` are ASCII, if it is plausible as text in this encoding, or else 0.
size_t ascii_as(const WideEncoding& encoding, std::string_view head) {
  const size_t unit = encoding.mark.size();
  size_t ascii = 0;
  bool has_line_break = false;
  for (size_t at = 0; at + unit <= head.size(); at += unit) {
    uint32_t code = 0;
    for (size_t i = 0; i < unit; ++i) {
      code =
          code << 8 | static_cast<uint8_t>(head[at + (encoding.is_big_endian ? i : unit - 1 - i)]);
    }
    if (is_control(code) || code > 0x10FFFF) return 0;
    ascii += code < 0x80 ? 1 : 0;
    has_line_break = has_line_break || code == '\n';
  }
  const size_t units = head.size() / unit;
  const bool is_mostly_bytes =
      head.find('\n') != std::string_view::npos && ascii * 2 < units && !has_line_break;
  return ascii >= std::min<size_t>(units, 2) && ascii * 50 >= units && !is_mostly_bytes ? ascii : 0;
}

Encoding detect_encoding(std::string_view head) {
  if (head.starts_with(utf8_mark)) return Encoding::bytes;
  Encoding best = Encoding::bytes;
  size_t most = 0;
  for (const WideEncoding& encoding : wide_encodings) {
    if (head.starts_with(encoding.mark)) return encoding.encoding;
    if (head.find('\0') == std::string_view::npos) continue;
    if (const size_t ascii = ascii_as(encoding, head); ascii > most) {
      most = ascii;
      best = encoding.encoding;
    }
  }
  return best;
}

/// NULs after the first line are left to be reported as damage.
bool is_binary(std::string_view head) {
  const size_t first_line = find_byte(head, 0, '\n', '\r');
  const auto controls = static_cast<size_t>(std::ranges::count_if(
      head, [](char c) { return c != '\0' && is_control(static_cast<uint8_t>(c)); }));
  return head.find('\0') < first_line || (controls > 3 && controls * 25 > head.size());
}

/// The UTF-8 of each byte. Those that Windows-1252 leaves out are as in Latin-1.
std::array<std::string, 256> windows_1252_table() {
  Utf8Converter windows{"WINDOWS-1252"};
  Utf8Converter latin{"ISO-8859-1"};
  std::array<std::string, 256> table;
  for (size_t code = 0; code < table.size(); ++code) {
    char byte = static_cast<char>(code);
    std::span input{&byte, 1};
    if (!windows.convert(input, table[code])) latin.convert(input, table[code]);
  }
  return table;
}

}  // namespace

TextFile::TextFile(DataFile file) : file_{std::move(file)} {
  const std::string bytes = file_.head(4096);
  require(!starts_with_tfrecord(bytes), "{} is not text: it holds TFRecords", file_.name());
  encoding_ = detect_encoding(bytes);
  if (encoding_ == Encoding::bytes) {
    require(!is_binary(bytes),
            "{} is not text: it holds binary data. A table must be CSV, JSON Lines or TFRecords",
            file_.name());
  }
  const bool has_mark =
      bytes.starts_with(encoding_ == Encoding::bytes ? utf8_mark : wide(encoding_).mark);
  start_ = has_mark ? utf8_mark.size() : 0;
}

bool TextFile::can_seek() const {
  return encoding_ == Encoding::bytes && file_.compression() == Compression::none;
}

std::unique_ptr<ByteSource> TextFile::open(uint64_t from, uint64_t to,
                                           std::atomic<int64_t>* counter) const {
  if (encoding_ == Encoding::bytes) return file_.open(from, to, counter);
  return std::make_unique<WideSource>(file_.open(0, end_of_file, counter), wide(encoding_), from,
                                      to);
}

std::string TextFile::head(size_t size) const {
  const std::unique_ptr<ByteSource> source = open(start_, start_ + size, nullptr);
  std::string text;
  std::array<char, 16 << 10> piece;
  try {
    while (const size_t count = source->read(piece.data(), piece.size())) {
      text.append(piece.data(), count);
    }
  } catch (const Error& error) {
    // Whoever reads the records is told of the damage, in its turn.
    if (error.code() != ErrorCode::data_loss) throw;
  }
  return text;
}

std::string TextFile::description() const {
  std::string text;
  if (file_.compression() != Compression::none) {
    text += fmt::format(", {}", to_string(file_.compression()));
  }
  if (encoding_ != Encoding::bytes) text += fmt::format(", {}", wide(encoding_).name);
  return text;
}

std::string_view as_utf8(std::string_view text, std::string& scratch) {
  if (is_ascii(text) || simdjson::validate_utf8(text.data(), text.size())) return text;
  static const auto table = windows_1252_table();
  scratch.clear();
  for (const char c : text) scratch += table[static_cast<uint8_t>(c)];
  return scratch;
}

}  // namespace actorflow
