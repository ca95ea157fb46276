// Typed, checked reading of a TOML file. Every error names the file and line.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace actorflow {

/// In quotes, as TOML.
std::string toml_text(const std::string& text);

/// One table of the file. A table that is absent reads as an empty one.
class Settings {
 public:
  using Names = std::vector<std::string_view>;

  /// All that was parsed, for another process to parse.
  struct Source {
    std::filesystem::path file;
    std::string text;
    std::vector<std::string> overrides;
    /// Where relative paths start from, in `file` and in overrides. Empty is the current folder.
    std::filesystem::path working_folder{};
  };

  /// Each override is "dotted.key=value", where a number picks from a list of tables.
  static Settings parse(const std::filesystem::path& file,
                        const std::vector<std::string>& overrides);

  /// Likewise, for the text that `file` is to have.
  static Settings parse_text(const std::filesystem::path& file, const std::string& text,
                             const std::vector<std::string>& overrides);

  static Settings parse(const Source& source);
  const Source& source() const;

  /// Throws for any other key, suggesting the nearest of these.
  void allow(const Names& keys) const;
  bool has(std::string_view key) const;
  /// In the file's order, and then those that overrides have set.
  std::vector<std::string> keys() const;
  /// The key's value, or else this table, as one line of TOML.
  std::string written(std::string_view key = {}) const;

  Settings table(std::string_view key) const;
  std::vector<Settings> tables(std::string_view key) const;

  // A key with no fallback is required.
  bool boolean(std::string_view key, bool fallback) const;
  int64_t integer(std::string_view key, int64_t least, std::optional<int64_t> fallback = {}) const;
  /// Finite; an integer will do.
  double number(std::string_view key, std::optional<double> fallback = {}) const;
  /// Likewise, with true for 1 and false for 0.
  double number_or_flag(std::string_view key) const;
  std::string text(std::string_view key, const std::optional<std::string>& fallback = {}) const;
  std::string choice(std::string_view key, const Names& choices,
                     const std::optional<std::string>& fallback = {}) const;
  /// A relative one starts from the file's folder or, in an override, from the current one.
  std::filesystem::path path(std::string_view key) const;
  /// Empty if the key is absent.
  std::vector<std::filesystem::path> paths(std::string_view key) const;
  /// A single value counts as a list of one.
  std::vector<int64_t> integers(std::string_view key, int64_t least) const;
  std::vector<double> numbers(std::string_view key) const;
  /// Empty if the key is absent.
  std::vector<std::string> texts(std::string_view key) const;

  /// "file:line" of the key or, failing that, of the table.
  std::string place(std::string_view key = {}) const;
  [[noreturn]] void reject(std::string_view key, std::string_view problem) const;

 private:
  struct Document;
  class Value;

  Settings(std::shared_ptr<const Document> document, std::string name)
      : document_{std::move(document)}, name_{std::move(name)} {}
  std::string name_of(std::string_view key) const;
  Value value(std::string_view key) const;
  /// That which the key's relative paths start from.
  std::filesystem::path folder_of(std::string_view key) const;
  std::filesystem::path located(std::string_view key, const std::filesystem::path& given) const;

  std::shared_ptr<const Document> document_;
  /// The way to this table from the top, such as "layers[2]".
  std::string name_;
};

}  // namespace actorflow
