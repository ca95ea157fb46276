#include <farmhash.h>

#include "kernels/cpu/family.hpp"
#include "kernels/cpu/text.hpp"
#include "schema/memory.hpp"

namespace actorflow::cpu {
namespace {

/// Enough of a string to recognise it in a message.
std::string_view beginning(std::string_view text) { return text.substr(0, 80); }

void pad_strings(std::span<const std::string> strings, int64_t width, bool left, std::string* out) {
  for (const std::string& text : strings) {
    const std::string padding(std::max<int64_t>(width - std::ssize(text), 0), ' ');
    *out++ = left ? text + padding : padding + text;
  }
}

Kernel as_string(const KernelSetup& setup) {
  const auto width = setup.attrs().get_or<int64_t>("width", -1);
  const auto precision = setup.attrs().get_or<int64_t>("precision", -1);
  std::string flags = fmt::format("%{}", setup.attrs().get_or<std::string>("fill", ""));
  if (width > 0) flags += std::to_string(width);
  if (precision >= 0) flags += fmt::format(".{}", precision);
  char conversion = setup.attrs().get_or("scientific", false) ? 'e' : 'f';
  if (setup.attrs().get_or("shortest", false)) conversion = 'g';
  return [=](KernelContext& c) {
    const Tensor& x = c.input(0);
    require_room_for_text(c, x.size(), std::max<int64_t>({width, precision, 0}));
    auto* texts = c.out<std::string>();
    if (x.dtype() == DType::string) {
      pad_strings(x.values<std::string>(), std::max<int64_t>(width, 0), flags.starts_with("%-"),
                  texts);
    } else if (x.dtype() == DType::boolean) {
      for (const bool value : x.values<bool>()) *texts++ = value ? "true" : "false";
    } else {
      print_numbers(x, flags, conversion, texts);
    }
  };
}

Kernel join(const KernelSetup& setup) {
  return
      [separator = setup.attrs().get_or<std::string>("separator", ""), parts = setup.input_count(),
       count = setup.outputs()[0].shape.element_count()](KernelContext& c) {
        int64_t repeated = 0;
        int64_t once = 0;
        for (size_t part = 0; part < parts; ++part) {
          repeated += std::ssize(separator);
          for (const std::string& text : c.input(part).values<std::string>())
            (c.input(part).shape().rank() == 0 ? repeated : once) += std::ssize(text);
        }
        require_room_for_text(c, count, repeated + once / std::max<int64_t>(count, 1));
        auto* joined = c.out<std::string>();
        for (size_t part = 0; part < parts; ++part) {
          const auto* texts = c.in<std::string>(part);
          const int64_t stride = c.input(part).shape().rank() == 0 ? 0 : 1;
          for (int64_t i = 0; i < count; ++i) {
            if (part > 0) joined[i] += separator;
            joined[i] += texts[i * stride];
          }
        }
      };
}

Kernel hash_bucket(const KernelSetup& setup) {
  const auto buckets = static_cast<uint64_t>(setup.attrs().get<int64_t>("num_buckets"));
  return [buckets](KernelContext& c) {
    const auto* texts = c.in<std::string>(0);
    auto* out = c.out<int64_t>();
    c.parallel_for(c.input(0).size(), 50, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        out[i] =
            static_cast<int64_t>(util::Fingerprint64(texts[i].data(), texts[i].size()) % buckets);
    });
  };
}

Kernel to_number(const KernelSetup& setup) {
  const DType dtype = setup.outputs()[0].dtype;
  return [dtype, parse = number_parser(dtype)](KernelContext& c) {
    const auto texts = c.input(0).values<std::string>();
    void* numbers = c.allocate(0);
    for (int64_t i = 0; i < std::ssize(texts); ++i) {
      require(parse(texts[i], numbers, i), "string {}, {:?}, is no {} number", i,
              beginning(texts[i]), dtype);
    }
  };
}

Kernel decode_raw(const KernelSetup& setup) {
  const DType dtype = setup.outputs()[0].dtype;
  const bool swap = !setup.attrs().get_or("little_endian", true);
  return [dtype, swap](KernelContext& c) {
    const auto texts = c.input(0).values<std::string>();
    const size_t length = texts.empty() ? 0 : texts[0].size();
    require(length % size_of(dtype) == 0, "a string of {} bytes does not divide into {} values",
            length, dtype);
    const Shape shape =
        c.input(0).shape().followed_by({static_cast<int64_t>(length / size_of(dtype))});
    Tensor numbers = c.temporary(dtype, shape);
    auto* const bytes = static_cast<char*>(numbers.mutable_data());
    for (size_t i = 0; i < texts.size(); ++i) {
      require(texts[i].size() == length, "string {} has {} bytes, but the first has {}", i,
              texts[i].size(), length);
      texts[i].copy(bytes + i * length, length);
    }
    char* const end = bytes + numbers.byte_size();
    const size_t width = size_of(dtype) / (is_complex(dtype) ? 2 : 1);
    for (char* word = bytes; swap && word != end; word += width) std::reverse(word, word + width);
    if (dtype == DType::boolean)
      std::replace_if(
          bytes, end, [](char byte) { return byte != 0; }, 1);
    c.set_output(0, std::move(numbers));
  };
}

class CsvDecoder {
 public:
  explicit CsvDecoder(const KernelSetup& setup)
      : splitter_{setup.attrs().get_or<std::string>("field_delim", ",")[0],
                  setup.attrs().get_or("use_quote_delim", true),
                  setup.attrs().get_or<std::vector<int64_t>>("select_cols", {})},
        missing_{setup.attrs().get_or<std::string>("na_value", "")} {
    for (const ValueInfo& output : setup.outputs()) {
      const bool is_text = output.dtype == DType::string;
      columns_.push_back({output.dtype, is_text ? nullptr : number_parser(output.dtype)});
    }
  }

  void operator()(KernelContext& c) {
    const auto records = c.input(0).values<std::string>();
    for (size_t i = 0; i < columns_.size(); ++i) {
      for (int64_t j = 0; columns_[i].parse == nullptr && j < c.input(i + 1).size(); ++j)
        require_room_for_text(c, std::ssize(records), std::ssize(c.in<std::string>(i + 1)[j]));
      columns_[i].values = c.allocate(i);
    }
    for (int64_t row = 0; row < std::ssize(records); ++row) {
      try {
        decode(c, splitter_.split(records[row]), row);
      } catch (const Error& error) {
        throw error.at(fmt::format("record {}, {:?}", row, beginning(records[row])));
      }
    }
  }

 private:
  struct Column {
    DType dtype;
    /// Null for strings.
    NumberParser parse;
    void* values = nullptr;
  };

  void decode(const KernelContext& c, const std::vector<std::string>& fields, int64_t row) const {
    require(fields.size() == columns_.size(), "it has {} fields, not {}", fields.size(),
            columns_.size());
    for (size_t i = 0; i < fields.size(); ++i) {
      const auto& [dtype, parse, values] = columns_[i];
      if (fields[i].empty() || fields[i] == missing_) {
        require(c.input(i + 1).size() == 1, "field {} is empty, and has no default", i);
        copy_elements(dtype, c.input(i + 1).data(), advance(values, dtype, row), 1);
      } else if (parse == nullptr) {
        static_cast<std::string*>(values)[row] = fields[i];
      } else {
        require(parse(fields[i], values, row), "field {}, {:?}, is no {} number", i,
                beginning(fields[i]), dtype);
      }
    }
  }

  CsvSplitter splitter_;
  std::string missing_;
  std::vector<Column> columns_;
};

}  // namespace

std::vector<KernelDef> string_kernels() {
  return {
      {"AsString", as_string},
      {"DecodeCSV", [](const KernelSetup& setup) -> Kernel { return CsvDecoder{setup}; }},
      {"DecodeRaw", decode_raw},
      {"StringJoin", join},
      {"StringToHashBucketFast", hash_bucket},
      {"StringToNumber", to_number},
  };
}

}  // namespace actorflow::cpu
