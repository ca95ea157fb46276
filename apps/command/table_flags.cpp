#include "apps/command/table_flags.hpp"

#include "apps/command/flags.hpp"

namespace actorflow::command {
namespace {

/// A shell makes it hard to type a tab.
bool means_tab(const std::string& text) {
  return text == "\\t" || CLI::detail::to_lower(text) == "tab";
}

bool is_delimiter(const std::string& text) {
  return means_tab(text) || (text.size() == 1 && static_cast<unsigned char>(text[0]) < 0x80 &&
                             text.find_first_of("\"\r\n") == std::string::npos);
}

}  // namespace

void add_table_flags(CLI::App& app, TableOptions& options) {
  CsvDialect& csv = options.csv;
  app.add_option_function<std::string>(
         "--delimiter",
         [&csv](const std::string& text) { csv.delimiter = means_tab(text) ? '\t' : text[0]; },
         "What separates the fields of a CSV file (default: detected)")
      ->type_name("CHAR|tab")
      ->check(check_form("one ASCII character other than a quote, or tab", is_delimiter));
  app.add_option_function<std::string>(
         "--decimal", [&csv](const std::string& text) { csv.decimal = text[0]; },
         "The decimal mark of a CSV file (default: detected)")
      ->type_name(".|,")
      ->check(check_form("a full stop or a comma",
                         [](const std::string& text) { return text == "." || text == ","; }));
  CLI::Option* header = app.add_flag_callback(
      "--header", [&csv] { csv.header = true; }, "The first row names the columns");
  app.add_flag_callback(
         "--no-header", [&csv] { csv.header = false; }, "The first row is data (default: detected)")
      ->excludes(header);
  add_count(app, "--title-lines", "N", csv.title_lines,
            "The lines above a CSV file's header or first row (default: detected)");
  app.add_flag_callback(
      "--skip-damaged", [&options] { options.read.skip_damaged = true; },
      "Pass over damaged records, and count them");
  add_size(app, "--max-record-bytes", options.read.max_record_bytes,
           "A longer record is damaged (default: 64M)");
}

}  // namespace actorflow::command
