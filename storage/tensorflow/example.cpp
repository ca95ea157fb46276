#include "storage/tensorflow/example.hpp"

#include <protozero/pbf_reader.hpp>

#include <climits>

#include "schema/fail.hpp"
#include "storage/tensorflow/example_wire.hpp"

namespace actorflow::tensorflow {
namespace {

namespace field = example_field;
using Feature = ExampleReader::Feature;
using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr pbf_wire_type delimited = pbf_wire_type::length_delimited;

constexpr uint32_t tag(uint32_t number) { return protozero::tag_and_type(number, delimited); }

std::string_view take_bytes(pbf_reader& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

bool is_list(uint32_t tagged) {
  return tagged == tag(field::bytes_list) || tagged == tag(field::float_list) ||
         tagged == tag(field::int64_list);
}

DType dtype_of_list(uint32_t tagged) {
  if (tagged == tag(field::bytes_list)) return DType::string;
  return tagged == tag(field::float_list) ? DType::float32 : DType::int64;
}

/// A number that is not packed is a run of one.
template <class OnRun>
void walk_list(pbf_reader list, DType dtype, const OnRun& on_run) {
  const pbf_wire_type single =
      dtype == DType::float32 ? pbf_wire_type::fixed32 : pbf_wire_type::varint;
  while (list.next(field::values)) {
    if (list.has_wire_type(delimited)) {
      on_run(take_bytes(list));
      continue;
    }
    const bool is_value = dtype != DType::string && list.has_wire_type(single);
    const char* begin = list.data().data();
    list.skip();
    if (is_value) on_run(std::string_view{begin, list.data().data()});
  }
}

/// Gives the key of a map entry, in any encoding that protobuf allows.
template <class OnList, class OnRun>
std::string_view walk_entry(std::string_view bytes, const OnList& on_list, const OnRun& on_run) {
  std::string_view key;
  pbf_reader entry{bytes.data(), bytes.size()};
  while (entry.next()) {
    if (entry.tag_and_type() == tag(field::key)) {
      key = take_bytes(entry);
    } else if (entry.tag_and_type() != tag(field::feature)) {
      entry.skip();
    } else {
      for (pbf_reader feature = entry.get_message(); feature.next();) {
        if (!is_list(feature.tag_and_type())) {
          feature.skip();
          continue;
        }
        const DType dtype = dtype_of_list(feature.tag_and_type());
        on_list(dtype);
        walk_list(feature.get_message(), dtype, on_run);
      }
    }
  }
  return key;
}

template <class OnRun>
void for_each_run(const Feature& feature, const OnRun& on_run) {
  if (feature.count == 0) return;
  if (feature.first_run < 0) return on_run(feature.wire);
  int32_t number = 0;
  walk_entry(
      feature.wire, [](DType /*dtype*/) {},
      [&](std::string_view run) {
        if (number++ >= feature.first_run) on_run(run);
      });
}

/// Throws unless the run is whole values.
int64_t count_values(DType dtype, std::string_view run) {
  if (dtype == DType::string) return 1;
  if (dtype == DType::float32) {
    if (run.size() % sizeof(float) != 0) throw protozero::invalid_length_exception{};
    return static_cast<int64_t>(run.size() / sizeof(float));
  }
  int64_t count = 0;
  for (const char* at = run.begin(); at != run.end(); ++count)
    protozero::skip_varint(&at, run.end());
  return count;
}

/// Lists of one kind are joined, and one of another kind replaces them, as in protobuf.
std::string_view read_any_entry(std::string_view entry, Feature& feature) {
  int32_t runs = 0;
  std::string_view last_run;
  feature = {.named = true, .first_run = 0, .wire = entry};
  const std::string_view key = walk_entry(
      entry,
      [&](DType dtype) {
        if (feature.present && feature.dtype == dtype) return;
        feature = {true, true, dtype, runs, 0, entry};
      },
      [&](std::string_view run) {
        feature.count += count_values(feature.dtype, run);
        last_run = run;
        ++runs;
      });
  if (runs == feature.first_run + 1) {
    feature.first_run = -1;
    feature.wire = last_run;
    const char* at = last_run.begin();
    if (feature.dtype == DType::int64 && feature.count > 0)
      feature.integer = static_cast<int64_t>(protozero::decode_varint(&at, last_run.end()));
  }
  return key;
}

template <class Word>
Word load(const char* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

/// Keys are short, so a call to `memcmp` would cost more than the comparison.
[[gnu::always_inline]] inline bool are_equal(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  const auto ends_are_equal = [&]<class Word>(Word /*width*/) {
    const size_t last = size - sizeof(Word);
    return load<Word>(a.data()) == load<Word>(b.data()) &&
           load<Word>(a.data() + last) == load<Word>(b.data() + last);
  };
  if (size < 4 || size > 16) return a == b;
  return size < 8 ? ends_are_equal(uint32_t{}) : ends_are_equal(uint64_t{});
}

/// False unless `run` is one varint of up to eight bytes. It reads the eight that end the run, and
/// has no branch on the length, which is as hard to predict as the value.
bool decode_lone_varint(std::string_view run, int64_t& value) {
  if (run.empty() || run.size() > 8) return false;
  constexpr uint64_t high_bits = 0x8080808080808080U;
  const size_t unused = 8 * (8 - run.size());
  uint64_t word = load<uint64_t>(run.end() - 8) >> unused;
  if ((word & high_bits) != high_bits >> 8 >> unused) return false;
  word = (word & 0x007f007f007f007fU) | (word & 0x7f007f007f007f00U) >> 1;
  word = (word & 0x00003fff00003fffU) | (word & 0x3fff00003fff0000U) >> 2;
  value = static_cast<int64_t>((word & 0x0fffffffU) | (word & 0x0fffffff00000000U) >> 4);
  return true;
}

/// Most entries are short, and hold a key and then one run, each field ending where the entry does.
struct ShortEntry {
  /// The tag and the length, of a byte each, of the feature, its list and the run.
  static constexpr size_t value_header = 6;

  /// False unless `entries` begin with such an entry.
  bool match(std::string_view entries) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(entries.data());
    if (entries.size() < 4 || bytes[0] != tag(field::entry) || bytes[2] != tag(field::key))
      return false;
    const size_t key_end = size_t{4} + bytes[3];
    size = size_t{2} + bytes[1];
    if (bytes[1] >= 0x80 || size > entries.size() || key_end + value_header > size) return false;
    const uint8_t* value = bytes + key_end;
    const size_t length = size - key_end - value_header;
    key = {entries.data() + 4, bytes[3]};
    run = {entries.data() + key_end + value_header, length};
    dtype = dtype_of_list(value[2]);
    return value[0] == tag(field::feature) && value[1] == length + 4 && is_list(value[2]) &&
           value[3] == length + 2 && value[4] == tag(field::values) && value[5] == length &&
           count_run();
  }

  /// Leaves longer integers and their lists to the general reader.
  bool count_run() {
    if (dtype == DType::int64) return decode_lone_varint(run, integer);
    if (dtype == DType::float32) count = static_cast<int64_t>(run.size() / sizeof(float));
    return dtype == DType::string || run.size() % sizeof(float) == 0;
  }

  size_t size = 0;
  int64_t count = 1;
  int64_t integer = 0;
  std::string_view key;
  DType dtype = DType::string;
  std::string_view run;
};

}  // namespace

void Feature::copy_runs_to(void* target) const {
  if (dtype == DType::string) {
    auto* next = static_cast<std::string*>(target);
    for_each_run(*this, [&](std::string_view run) { *next++ = run; });
  } else if (dtype == DType::float32) {
    auto* next = static_cast<char*>(target);
    for_each_run(*this,
                 [&](std::string_view run) { next = std::copy(run.begin(), run.end(), next); });
  } else {
    auto* next = static_cast<int64_t*>(target);
    for_each_run(*this, [&](std::string_view run) {
      for (const char* at = run.begin(); at != run.end();)
        *next++ = static_cast<int64_t>(protozero::decode_varint(&at, run.end()));
    });
  }
}

void Feature::view_strings(std::string_view* target) const {
  for_each_run(*this, [&](std::string_view run) { *target++ = run; });
}

ExampleReader::ExampleReader(const std::vector<std::string>& keys) : learns_keys_{false} {
  for (const std::string& key : keys) {
    const uint32_t number = add_key(key);
    if (numbers_.at(key) != number) repeats_.emplace_back(number, numbers_.at(key));
  }
  named_.reserve(keys.size());
}

uint32_t ExampleReader::add_key(std::string_view key) {
  const auto number = static_cast<uint32_t>(keys_.size());
  keys_.push_back({texts_.emplace_back(key)});
  numbers_.emplace(keys_.back().text, number);
  features_.emplace_back();
  return number;
}

uint32_t ExampleReader::look_up(std::string_view key) {
  const auto found = numbers_.find(key);
  if (found == numbers_.end() && !learns_keys_) return no_key;
  const uint32_t number = found == numbers_.end() ? add_key(key) : found->second;
  (last_key_ == no_key ? first_key_ : keys_[last_key_].follower) = number;
  return number;
}

inline Feature& ExampleReader::feature_for(std::string_view key) {
  uint32_t number = last_key_ == no_key ? first_key_ : keys_[last_key_].follower;
  if (number == no_key || !are_equal(keys_[number].text, key)) number = look_up(key);
  if (number == no_key) return unwanted_;
  last_key_ = number;
  if (!features_[number].named) named_.push_back(number);
  return features_[number];
}

void ExampleReader::read_entries(std::string_view entries) {
  while (!entries.empty()) {
    if (ShortEntry entry; entry.match(entries)) {
      feature_for(entry.key) = {true, true, entry.dtype, -1, entry.count, entry.run, entry.integer};
      entries.remove_prefix(entry.size);
      continue;
    }
    pbf_reader message{entries.data(), entries.size()};
    if (!message.next(field::entry, delimited)) return;
    Feature feature;
    const std::string_view key = read_any_entry(take_bytes(message), feature);
    feature_for(key) = feature;
    entries = entries.substr(entries.size() - message.length());
  }
}

bool ExampleReader::try_read(std::string_view serialized) {
  for (const uint32_t number : named_) features_[number] = {};
  named_.clear();
  last_key_ = no_key;
  if (serialized.size() >= INT_MAX) return false;
  try {
    pbf_reader example{serialized.data(), serialized.size()};
    while (example.next(field::features, delimited)) read_entries(take_bytes(example));
  } catch (const protozero::exception&) {
    return false;
  }
  for (const auto& [repeat, first] : repeats_) features_[repeat] = features_[first];
  return true;
}

const std::vector<Feature>& ExampleReader::read(std::string_view serialized) {
  require(try_read(serialized), "{}", not_an_example);
  return features_;
}

}  // namespace actorflow::tensorflow
