#include "apps/service/json_requests.hpp"

#include <openssl/evp.h>
#include <rapidjson/document.h>
#include <rapidjson/error/en.h>

#include <charconv>
#include <cmath>
#include <functional>

#include "schema/fail.hpp"

namespace actorflow::service {
namespace {

using JsonValue = rapidjson::Value;

std::string_view text_of(const JsonValue& value) {
  return {value.GetString(), value.GetStringLength()};
}

/// Passes a reader's events on to a document, up to a depth. Numbers come as their text, since
/// RapidJSON's own conversion fails on extreme ones.
struct DepthLimit : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, DepthLimit> {
  explicit DepthLimit(rapidjson::Document& document) : document{document} {}

  bool Null() { return document.Null(); }
  bool Bool(bool value) { return document.Bool(value); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    const auto reads_as = [&](auto& value) {
      const auto [end, error] = std::from_chars(text, text + size, value);
      return error == std::errc{} && end == text + size;
    };
    if (int64_t value = 0; reads_as(value)) return document.Int64(value);
    if (uint64_t value = 0; reads_as(value)) return document.Uint64(value);
    if (double value = 0; reads_as(value)) return document.Double(value);
    return document.Double(std::strtod(std::string{text, size}.c_str(), nullptr));
  }
  bool String(const char* text, rapidjson::SizeType size, bool copy) {
    return document.String(text, size, copy);
  }
  bool StartObject() { return ++depth <= deepest_nesting && document.StartObject(); }
  bool EndObject(rapidjson::SizeType count) { return --depth >= 0 && document.EndObject(count); }
  bool StartArray() { return ++depth <= deepest_nesting && document.StartArray(); }
  bool EndArray(rapidjson::SizeType count) { return --depth >= 0 && document.EndArray(count); }

  rapidjson::Document& document;
  int depth = 0;
};

/// The document's strings are in `body`.
void parse_object(std::string& body, rapidjson::Document& document) {
  constexpr unsigned flags = rapidjson::kParseInsituFlag | rapidjson::kParseValidateEncodingFlag |
                             rapidjson::kParseNanAndInfFlag | rapidjson::kParseNumbersAsStringsFlag;
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  require(body.find('\0') == std::string::npos, "the body is not JSON: it has a zero byte");
  if (body.starts_with(byte_order_mark)) body.replace(0, byte_order_mark.size(), "   ");
  // RapidJSON reads all of a UTF-8 sequence, even past the end.
  body.append(4, '\0');
  rapidjson::ParseResult result;
  auto read = [&](rapidjson::Document& target) {
    DepthLimit handler{target};
    rapidjson::InsituStringStream stream{body.data()};
    result = rapidjson::Reader{}.Parse<flags>(stream, handler);
    return !result.IsError();
  };
  document.Populate(read);
  require(result.Code() != rapidjson::kParseErrorTermination,
          "the JSON is nested too deeply: the limit is {} levels", deepest_nesting);
  require(!result.IsError(), "the body is not JSON: at byte {}: {}", result.Offset(),
          rapidjson::GetParseError_En(result.Code()));
  require(document.IsObject(), "the body must be a JSON object");
}

bool is_binary(const JsonValue& value) {
  return value.IsObject() && value.MemberCount() == 1 && value.HasMember("b64");
}

std::string string_in(const JsonValue& value) {
  if (value.IsString()) return std::string{text_of(value)};
  require(is_binary(value), R"(a value must not be an object, other than {{"b64": ...}})");
  const JsonValue& encoded = value.MemberBegin()->value;
  require(encoded.IsString(), "\"b64\" must be a string");
  const std::string_view text = text_of(encoded);
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  const auto padding = static_cast<int>(text.size() - text.find_last_not_of('=') - 1);
  require(size >= padding && padding <= 2, "\"b64\" is not base64");
  bytes.resize(size - padding);
  return bytes;
}

std::string digits_of(const JsonValue& whole) {
  if (whole.IsNull()) return {};
  return whole.IsInt64() ? std::to_string(whole.GetInt64()) : std::to_string(whole.GetUint64());
}

/// The values in nested lists, which must all have one shape.
class NestedLists {
 public:
  explicit NestedLists(const JsonValue& list) {
    for (const JsonValue* part = &list; part != nullptr && part->IsArray();) {
      require(shape_.rank() < Shape::max_rank, "lists may be nested {} deep", Shape::max_rank);
      shape_ = shape_.followed_by({part->Size()});
      part = part->Empty() ? nullptr : part->Begin();
    }
    collect(list, 0);
  }

  Tensor to_tensor() const {
    const auto all = [&](auto test) { return std::ranges::all_of(leaves_, test); };
    if (all([](const JsonValue* x) { return x->IsInt64(); }))
      return filled<int64_t>([](const JsonValue& x) { return x.GetInt64(); });
    if (all([](const JsonValue* x) { return x->IsBool(); }))
      return filled<bool>([](const JsonValue& x) { return x.GetBool(); });
    // Ids must keep every digit, also beside a null.
    const auto is_whole = [](const JsonValue* x) {
      return x->IsInt64() || x->IsUint64() || x->IsNull();
    };
    if (all(is_whole) &&
        !all([](const JsonValue* x) { return x->IsNull() || std::abs(x->GetDouble()) < 0x1p53; }))
      return filled<std::string>(digits_of);
    if (all([](const JsonValue* x) { return x->IsNumber() || x->IsNull(); }))
      return filled<double>([](const JsonValue& x) { return x.IsNull() ? NAN : x.GetDouble(); });
    require(all([](const JsonValue* x) { return !x->IsNumber() && !x->IsBool(); }),
            "its list mixes values of different types");
    return filled<std::string>([](const JsonValue& x) { return x.IsNull() ? "" : string_in(x); });
  }

 private:
  void collect(const JsonValue& value, int axis) {
    const bool is_leaf = axis == shape_.rank();
    require(is_leaf ? !value.IsArray() : value.IsArray() && value.Size() == shape_[axis],
            "its lists do not all have one shape");
    if (is_leaf) return leaves_.push_back(&value);
    for (const JsonValue& part : value.GetArray()) collect(part, axis + 1);
  }

  template <class T, class Read>
  Tensor filled(const Read& read) const {
    Tensor tensor{dtype_of<T>, shape_};
    const std::span<T> cells = tensor.mutable_values<T>();
    for (size_t i = 0; i < cells.size(); ++i) cells[i] = read(*leaves_[i]);
    return tensor;
  }

  Shape shape_;
  std::vector<const JsonValue*> leaves_;
};

Field field_of(const JsonValue& value) {
  if (value.IsNull()) return {};
  if (value.IsBool()) return value.GetBool();
  if (value.IsInt64()) return value.GetInt64();
  if (value.IsUint64()) return value.GetUint64();
  if (value.IsNumber()) return value.GetDouble();
  if (value.IsArray()) return NestedLists{value}.to_tensor();
  return string_in(value);
}

void add_field(Instance& instance, std::string_view name, const JsonValue& value) try {
  require(instance.emplace(name, field_of(value)).second, "it is given twice");
} catch (const Error& error) {
  constexpr size_t shown = 60;
  throw name.empty() ? error : error.at(fmt::format("the column {:?}", name.substr(0, shown)));
}

/// Calls `visit(name, value)` on an object's members, or else on the value, with the name "".
template <class Visit>
void for_each_named(const JsonValue& value, const Visit& visit) {
  if (!value.IsObject() || is_binary(value)) return visit("", value);
  for (const auto& member : value.GetObject()) visit(text_of(member.name), member.value);
}

Instance instance_of(const JsonValue& value) {
  Instance instance;
  for_each_named(value, std::bind_front(add_field, std::ref(instance)));
  return instance;
}

/// An instance takes far more memory than its text may.
void require_few_enough(size_t count) {
  constexpr size_t most = 100'000;
  require(count > 0, "there are no instances");
  require(count <= most, "{} instances are too many: the limit is {}", count, most);
}

Instances rows_of(const JsonValue& list) {
  require(list.IsArray(), "\"instances\" must be a list");
  require_few_enough(list.Size());
  Instances instances;
  instances.reserve(list.Size());
  try {
    for (const JsonValue& value : list.GetArray()) instances.push_back(instance_of(value));
  } catch (const Error& error) {
    throw error.at(fmt::format("instance {}", instances.size()));
  }
  return instances;
}

Instances split_columns(const JsonValue& inputs) {
  constexpr size_t most_bytes = size_t{256} << 20;
  constexpr size_t bytes_per_field = 200;
  size_t bytes = 0;
  Instances instances;
  for_each_named(inputs, [&](std::string_view name, const JsonValue& column) {
    require(column.IsArray() && (instances.empty() || column.Size() == instances.size()),
            "each of \"inputs\" must be a list, with as many values as the others");
    require_few_enough(column.Size());
    // Each row gets a copy of the name.
    bytes += (name.size() + bytes_per_field) * column.Size();
    require(bytes <= most_bytes, "\"inputs\" has too many values: send fewer rows at once");
    instances.resize(column.Size());
    for (rapidjson::SizeType row = 0; row < column.Size(); ++row)
      add_field(instances[row], name, column[row]);
  });
  require_few_enough(instances.size());
  return instances;
}

}  // namespace

Query parse_query(std::string body, bool splits_columns) {
  rapidjson::Document document;
  parse_object(body, document);
  Query query;
  const JsonValue* values = nullptr;
  for (const auto& member : std::as_const(document).GetObject()) {
    const std::string_view name = text_of(member.name);
    if (name == "signature_name") {
      require(member.value.IsString(), "\"signature_name\" must be a string");
      query.signature = text_of(member.value);
    }
    if (name != "instances" && name != "inputs") continue;
    require(values == nullptr, R"(the body must have just one of "instances" and "inputs")");
    values = &member.value;
    query.is_by_column = name == "inputs";
  }
  require(values != nullptr, R"(the body must have "instances" or "inputs")");
  if (!query.is_by_column) {
    query.instances = rows_of(*values);
  } else {
    query.instances = splits_columns ? split_columns(*values) : Instances{instance_of(*values)};
  }
  return query;
}

Instance parse_arguments(std::string body) {
  if (body.empty()) return {};
  rapidjson::Document document;
  parse_object(body, document);
  return instance_of(document);
}

}  // namespace actorflow::service
