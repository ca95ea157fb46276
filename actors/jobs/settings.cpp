#include "actors/jobs/settings.hpp"

#include <toml++/toml.h>

#include <charconv>
#include <cmath>
#include <numeric>
#include <sstream>

#include "schema/fail.hpp"
#include "schema/spelling.hpp"
#include "storage/file.hpp"
#include "storage/records/files.hpp"

namespace actorflow {
namespace {

constexpr size_t largest_file = size_t{16} << 20;
/// The parser goes one call deeper for each part of a dotted key.
constexpr size_t most_dots = 2000;

std::string suggest(std::string_view wrong, const Settings::Names& names) {
  if (const auto nearest = nearest_name(wrong, names))
    return fmt::format("did you mean \"{}\"?", *nearest);
  return fmt::format("the choices are {}", fmt::join(names, ", "));
}

std::string describe(const toml::node& node) {
  if (node.is_table()) return "a table";
  if (node.is_array()) return "a list";
  if (const auto* text = node.as_string()) return fmt::format("the text {:?}", text->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{:#}", number->get());
  std::ostringstream written;
  written << toml::node_view{node};
  return written.str();
}

std::vector<std::string> keys_in_order(const toml::table& table) {
  std::vector<std::string> keys;
  for (const auto& entry : table) keys.emplace_back(entry.first.str());
  std::ranges::stable_sort(keys, {}, [&](const std::string& key) {
    const toml::source_region& source = table.get(key)->source();
    return std::tuple{!source.path, source.begin.line, source.begin.column};
  });
  return keys;
}

/// The library would write 0.003 with seventeen digits, and break lists into lines.
std::string one_line(const toml::node& node) {
  std::vector<std::string> parts;
  if (const toml::table* table = node.as_table()) {
    for (const std::string& key : keys_in_order(*table))
      parts.push_back(fmt::format("{} = {}", key, one_line(*table->get(key))));
    return fmt::format("{{ {} }}", fmt::join(parts, ", "));
  }
  if (const toml::array* list = node.as_array()) {
    for (const toml::node& item : *list) parts.push_back(one_line(item));
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  std::ostringstream written;
  written << toml::toml_formatter{node, toml::format_flags::allow_unicode_strings};
  return written.str();
}

toml::table parse_document(const std::filesystem::path& file, const std::string& text) {
  require(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"),
          "{}: the file is UTF-16, but TOML must be saved as UTF-8", file.string());
  std::istringstream lines{text};
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    require(static_cast<size_t>(std::ranges::count(line, '.')) <= most_dots,
            "{}:{}: the line has over {} dots: split it", file.string(), number, most_dots);
  }
  try {
    return toml::parse(text, file.string());
  } catch (const toml::parse_error& error) {
    const bool bare_word = error.description().ends_with("could not determine value type");
    fail(ErrorCode::invalid_argument, "{}:{}: {}{}", file.string(), error.source().begin.line,
         error.description(), bare_word ? "; text needs quotes" : "");
  }
}

/// What is not a TOML value is taken as text, which spares the shell's user a second pair of
/// quotes.
toml::table parse_value(const std::string& text) {
  try {
    if (std::ranges::count(text, '\n') == 0) return toml::parse("value = " + text);
  } catch (const toml::parse_error&) {
  }
  return toml::table{{"value", text}};
}

toml::node& child(toml::node& parent, const std::string& key) {
  if (toml::array* list = parent.as_array()) {
    size_t index = list->size();
    const char* end = key.data() + key.size();
    require(std::from_chars(key.data(), end, index).ptr == end && index < list->size(),
            "\"{}\" is not a position in a list of {}, counted from 0", key, list->size());
    return (*list)[index];
  }
  require(parent.is_table(), "\"{}\" is not inside a table", key);
  return parent.as_table()->emplace<toml::table>(key).first->second;
}

void apply_override(toml::table& root, const std::string& assignment) {
  const size_t equals = assignment.find('=');
  require(equals != std::string::npos && equals > 0 && assignment.size() <= 2 * most_dots,
          "the form is KEY=VALUE");
  std::istringstream keys{assignment.substr(0, equals)};
  toml::node* parent = &root;
  std::string key;
  while (std::getline(keys, key, '.') && !keys.eof()) parent = &child(*parent, key);
  require(parent->is_table() && !key.empty(), "the key must name a setting inside a table");
  parse_value(assignment.substr(equals + 1))["value"].visit(
      [&](auto& value) { parent->as_table()->insert_or_assign(key, value); });
}

}  // namespace

std::string toml_text(const std::string& text) { return one_line(toml::value{text}); }

struct Settings::Document {
  const toml::node* find(const std::string& name) const {
    return name.empty() ? &root : root.at_path(name).node();
  }

  Source source;
  toml::table root;
};

/// One key's value, which may be absent.
class Settings::Value {
 public:
  Value(const Settings& owner, std::string_view key, const toml::node* node)
      : owner_{owner}, key_{key}, node_{node} {}

  template <class T>
  T exactly(std::string_view kind, const std::optional<T>& fallback = {}) const {
    if (node_ == nullptr && fallback) return *fallback;
    const std::optional<T> value = present().value_exact<T>();
    expect(value.has_value(), kind);
    return *value;
  }

  int64_t integer(int64_t least, std::optional<int64_t> fallback = {}) const {
    const auto value = exactly<int64_t>("a whole number", fallback);
    expect(node_ == nullptr || value >= least, fmt::format("at least {}", least));
    return value;
  }

  double number(std::optional<double> fallback = {}) const {
    if (node_ != nullptr && node_->is_integer()) return static_cast<double>(integer(INT64_MIN));
    const auto value = exactly<double>("a number", fallback);
    expect(std::isfinite(value), "a finite number");
    return value;
  }

  std::vector<Value> items() const {
    if (!present().is_array()) return {*this};
    std::vector<Value> all;
    for (const toml::node& item : *node_->as_array()) all.emplace_back(owner_, key_, &item);
    return all;
  }

  void expect(bool condition, std::string_view kind) const {
    if (!condition)
      owner_.reject(key_, fmt::format("must be {}, not {}", kind, describe(present())));
  }

  const toml::node& present() const {
    if (node_ == nullptr) owner_.reject(key_, "is missing");
    return *node_;
  }

 private:
  const Settings& owner_;
  std::string_view key_;
  const toml::node* node_;
};

Settings Settings::parse(const std::filesystem::path& file,
                         const std::vector<std::string>& overrides) {
  const std::string text = InputFile{file}.read(largest_file + 1);
  require(text.size() <= largest_file, "{}: this is over 16 MB, so it is no job file",
          file.string());
  return parse_text(file, text, overrides);
}

Settings Settings::parse_text(const std::filesystem::path& file, const std::string& text,
                              const std::vector<std::string>& overrides) {
  return parse(Source{file, text, overrides});
}

Settings Settings::parse(const Source& source) {
  const auto document =
      std::make_shared<Document>(Document{source, parse_document(source.file, source.text)});
  for (const std::string& assignment : source.overrides) {
    try {
      apply_override(document->root, assignment);
    } catch (const Error& error) {
      throw error.at("--set " + assignment);
    }
  }
  return {document, ""};
}

const Settings::Source& Settings::source() const { return document_->source; }

std::string Settings::name_of(std::string_view key) const {
  return fmt::format("{}{}{}", name_, name_.empty() || key.empty() ? "" : ".", key);
}

Settings::Value Settings::value(std::string_view key) const {
  return {*this, key, document_->find(name_of(key))};
}

bool Settings::has(std::string_view key) const { return document_->find(name_of(key)) != nullptr; }

std::vector<std::string> Settings::keys() const {
  const toml::node* node = document_->find(name_);
  return node == nullptr ? std::vector<std::string>{} : keys_in_order(*node->as_table());
}

std::string Settings::written(std::string_view key) const { return one_line(value(key).present()); }

std::string Settings::place(std::string_view key) const {
  const toml::node* table = document_->find(name_);
  const toml::node* node = table == nullptr ? nullptr : table->as_table()->get(key);
  if (node == nullptr) node = table;
  const std::string file = source().file.string();
  if (node == nullptr || node == &document_->root) return file;
  return node->source().path ? fmt::format("{}:{}", file, node->source().begin.line)
                             : file + " with --set";
}

void Settings::reject(std::string_view key, std::string_view problem) const {
  fail(ErrorCode::invalid_argument, "{}: {} {}", place(key), name_of(key), problem);
}

void Settings::allow(const Names& keys) const {
  const toml::node* node = document_->find(name_);
  if (node == nullptr) return;
  for (const auto& entry : *node->as_table()) {
    const std::string_view key = entry.first.str();
    if (std::ranges::count(keys, key) == 0) reject(key, "is not a setting; " + suggest(key, keys));
  }
}

Settings Settings::table(std::string_view key) const {
  if (has(key)) value(key).expect(value(key).present().is_table(), "a table");
  return {document_, name_of(key)};
}

std::vector<Settings> Settings::tables(std::string_view key) const {
  const toml::node& list = value(key).present();
  value(key).expect(list.is_array_of_tables(),
                    fmt::format("a list of tables, each headed [[{}]]", key));
  std::vector<Settings> all;
  for (size_t i = 0; i < list.as_array()->size(); ++i)
    all.push_back({document_, fmt::format("{}[{}]", name_of(key), i)});
  return all;
}

bool Settings::boolean(std::string_view key, bool fallback) const {
  return value(key).exactly<bool>("true or false", fallback);
}

int64_t Settings::integer(std::string_view key, int64_t least,
                          std::optional<int64_t> fallback) const {
  return value(key).integer(least, fallback);
}

double Settings::number(std::string_view key, std::optional<double> fallback) const {
  return value(key).number(fallback);
}

double Settings::number_or_flag(std::string_view key) const {
  if (!value(key).present().is_boolean()) return number(key);
  return boolean(key, false) ? 1 : 0;
}

std::string Settings::text(std::string_view key, const std::optional<std::string>& fallback) const {
  return value(key).exactly<std::string>("text in quotes", fallback);
}

std::string Settings::choice(std::string_view key, const Names& choices,
                             const std::optional<std::string>& fallback) const {
  if (!has(key) && !fallback)
    reject(key, fmt::format("is missing; the choices are {}", fmt::join(choices, ", ")));
  std::string chosen = text(key, fallback);
  if (std::ranges::count(choices, chosen) == 0) {
    reject(key, fmt::format("cannot be {:?}; {}", chosen, suggest(chosen, choices)));
  }
  return chosen;
}

std::filesystem::path Settings::folder_of(std::string_view key) const {
  const bool is_in_file = value(key).present().source().path != nullptr;
  const std::filesystem::path& base = source().working_folder;
  return is_in_file ? base / source().file.parent_path() : base;
}

std::filesystem::path Settings::located(std::string_view key,
                                        const std::filesystem::path& given) const {
  if (given.empty()) reject(key, "is empty");
  const std::filesystem::path folder = folder_of(key);
  if (folder.empty()) return given;
  return given == "." ? folder : folder / given;
}

std::filesystem::path Settings::path(std::string_view key) const { return located(key, text(key)); }

std::vector<std::filesystem::path> Settings::paths(std::string_view key) const {
  std::vector<std::filesystem::path> all;
  for (const std::string& given : texts(key)) {
    const std::filesystem::path path = located(key, given);
    const bool is_in_folder = path != given && given != ".";
    all.push_back(is_in_folder ? pattern_in(folder_of(key), given) : path);
  }
  return all;
}

std::vector<int64_t> Settings::integers(std::string_view key, int64_t least) const {
  std::vector<int64_t> all;
  for (const Value& item : value(key).items()) all.push_back(item.integer(least));
  return all;
}

std::vector<double> Settings::numbers(std::string_view key) const {
  std::vector<double> all;
  for (const Value& item : value(key).items()) all.push_back(item.number());
  return all;
}

std::vector<std::string> Settings::texts(std::string_view key) const {
  std::vector<std::string> all;
  if (!has(key)) return all;
  for (const Value& item : value(key).items())
    all.push_back(item.exactly<std::string>("text in quotes"));
  return all;
}

}  // namespace actorflow
