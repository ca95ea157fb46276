// Kinds of flag that CLI11 lacks. It is slow to compile, so few files include this.
#pragma once

#include <CLI/CLI.hpp>

#include <charconv>
#include <chrono>
#include <cmath>

namespace actorflow::command {

/// CLI11 would take "010" as octal, and wrap a negative number into an unsigned one.
inline int64_t parse_count(const std::string& flag, const std::string& text, int64_t least,
                           int64_t most) {
  int64_t count = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr == end && count >= least && count <= most)
    return count;
  const std::string range = most >= INT32_MAX
                                ? "of " + std::to_string(least) + " or more"
                                : "from " + std::to_string(least) + " to " + std::to_string(most);
  throw CLI::ValidationError{flag, "needs a whole number " + range + ", not \"" + text + "\""};
}

template <class Target>
CLI::Option* add_count(CLI::App& app, const std::string& flag, const std::string& placeholder,
                       Target& target, const std::string& help, int64_t most = INT64_MAX,
                       int64_t least = 0) {
  const auto store = [&target, flag, least, most](const std::string& text) {
    target = static_cast<Target>(parse_count(flag, text, least, most));
  };
  return app.add_option_function<std::string>(flag, store, help)->type_name(placeholder);
}

template <class Target>
CLI::Option* add_seconds(CLI::App& app, const std::string& flag, Target& target,
                         const std::string& help) {
  const auto store = [&target, flag](const std::string& text) {
    double seconds = 0;
    const char* end = text.data() + text.size();
    const bool whole = std::from_chars(text.data(), end, seconds).ptr == end;
    if (!whole || std::isnan(seconds) || seconds <= 0 || seconds > 1e9)
      throw CLI::ValidationError{flag, "needs a number of seconds above 0, not \"" + text + "\""};
    target = std::chrono::milliseconds{std::max<int64_t>(std::llround(1000 * seconds), 1)};
  };
  return app.add_option_function<std::string>(flag, store, help)->type_name("SECONDS");
}

/// Bytes, or with K, M, G or T after the number, powers of 1024 of them.
inline void add_size(CLI::App& app, const std::string& flag, size_t& target,
                     const std::string& help) {
  const auto store = [&target, flag](const std::string& text) {
    double count = 0;
    const char* end = text.data() + text.size();
    const std::string unit =
        CLI::detail::to_lower({std::from_chars(text.data(), end, count).ptr, end});
    const size_t power = unit.empty() ? 0 : std::string_view{"bkmgt"}.find(unit[0]);
    const std::string_view rest = std::string_view{unit}.substr(unit.empty() ? 0 : 1);
    const bool known = power != std::string::npos && (rest.empty() || rest == "b" || rest == "ib");
    const double bytes = known ? std::ldexp(count, 10 * static_cast<int>(power)) : 0;
    if (std::isnan(bytes) || bytes < 1 || bytes > 1e18)
      throw CLI::ValidationError{flag, "needs a size such as 512M or 4G, not \"" + text + "\""};
    target = static_cast<size_t>(bytes);
  };
  app.add_option_function<std::string>(flag, store, help)->type_name("SIZE");
}

inline std::function<std::string(const std::string&)> check_form(const std::string& form,
                                                                 bool (*fits)(const std::string&)) {
  return [form, fits](const std::string& text) {
    return fits(text) ? "" : "needs " + form + ", not \"" + text + "\"";
  };
}

}  // namespace actorflow::command
