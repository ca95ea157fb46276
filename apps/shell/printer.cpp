#include "apps/shell/printer.hpp"

#include <cmath>

#include "apps/command/describe.hpp"
#include "apps/command/json_line.hpp"
#include "apps/shell/scanner.hpp"
#include "schema/fail.hpp"

namespace actorflow::shell {
namespace {

using command::Json;
using command::print_json_line;

/// Of the finite elements.
struct Statistics {
  explicit Statistics(const Tensor& tensor) {
    std::vector<double> values = tensor.cast(DType::float64).to_vector<double>();
    not_finite = std::erase_if(values, [](double x) { return !std::isfinite(x); });
    if (values.empty()) return;
    least = *std::ranges::min_element(values);
    most = *std::ranges::max_element(values);
    const auto count = static_cast<double>(values.size());
    for (const double x : values) mean += x / count;
    counts.resize(most > least ? 10 : 1);
    double squares = 0;
    for (const double x : values) {
      squares += (x - mean) * (x - mean) / count;
      zeros += x == 0 ? 1 : 0;
      const double share = most / 2 > least / 2 ? (x / 2 - least / 2) / (most / 2 - least / 2) : 0;
      ++counts[std::min(static_cast<size_t>(10 * share), counts.size() - 1)];
    }
    deviation = std::sqrt(squares);
  }

  std::string to_text() const {
    constexpr int64_t widest_bar = 40;
    std::string text =
        fmt::format("min {:.4g}  max {:.4g}  mean {:.4g}  std {:.4g}  zeros {}  not finite {}\n",
                    least, most, mean, deviation, zeros, not_finite);
    for (size_t i = 0; counts.size() > 1 && i < counts.size(); ++i) {
      const int64_t fullest = *std::ranges::max_element(counts);
      const std::string bar((counts[i] * widest_bar + fullest - 1) / fullest, '#');
      text +=
          fmt::format("{:>11.4g} {:<{}} {}\n", std::lerp(least, most, static_cast<double>(i) / 10),
                      bar, widest_bar, counts[i]);
    }
    return text;
  }

  double least = 0;
  double most = 0;
  double mean = 0;
  double deviation = 0;
  int64_t zeros = 0;
  size_t not_finite = 0;
  std::vector<int64_t> counts;
};

bool has_statistics(const Tensor& tensor) {
  return tensor.size() > 1 && (is_floating(tensor.dtype()) || is_integer(tensor.dtype()));
}

Json nested(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  if (shape.rank() > 0) {
    Json list = Json::array();
    for (int64_t row = 0; row < shape[0]; ++row)
      list.push_back(nested(tensor.rows(row, row + 1).reshaped(shape.slice(1, shape.rank()))));
    return list;
  }
  if (tensor.dtype() == DType::string) return tensor.item<std::string>();
  if (tensor.dtype() == DType::boolean) return tensor.item<bool>();
  if (is_integer(tensor.dtype())) return tensor.cast(DType::int64).item<int64_t>();
  if (is_floating(tensor.dtype())) return tensor.cast(DType::float64).item<double>();
  return tensor.to_string();
}

}  // namespace

void Printer::message(const std::string& text) const {
  json_ ? print_json_line({{"message", text}}) : void(std::cout << text << '\n');
}

void Printer::report(const Report& report) const {
  if (!json_) {
    std::cout << (report.rows.empty() && report.notes.empty() ? "none\n" : to_text(report));
    return;
  }
  Json rows = Json::array();
  for (const Report::Row& row : report.rows) {
    Json& object = rows.emplace_back();
    for (size_t i = 0; i < row.size(); ++i)
      object[report.columns[i]] = std::visit([](const auto& cell) { return Json(cell); }, row[i]);
  }
  print_json_line({{"rows", rows}, {"notes", report.notes}});
}

void Printer::tensor(const Tensor& tensor, bool details) const {
  constexpr int64_t most_shown = 100;
  constexpr int64_t most_in_json = 100'000;
  if (!json_) {
    std::cout << (tensor.size() <= most_shown ? command::tensor_text(tensor)
                                              : tensor.to_string() + '\n');
    if (details && has_statistics(tensor)) std::cout << Statistics{tensor}.to_text();
    return;
  }
  const Shape& shape = tensor.shape();
  Json json{{"dtype", to_string(tensor.dtype())},
            {"shape", std::vector(shape.begin(), shape.end())}};
  if (tensor.size() <= most_in_json && (tensor.size() > 0 || shape[0] == 0))
    json["value"] = nested(tensor);
  if (has_statistics(tensor)) {
    const Statistics found{tensor};
    json.update({{"min", found.least},
                 {"max", found.most},
                 {"mean", found.mean},
                 {"std", found.deviation},
                 {"not_finite", found.not_finite},
                 {"histogram", found.counts}});
  }
  print_json_line(json);
}

void Printer::error(const Error& error, std::string_view command) const {
  if (json_) print_json_line({{"error", error.what()}});
  std::cout.flush();
  if (const auto* typing = dynamic_cast<const TypingError*>(&error))
    std::cerr << fmt::format("  {}\n  {:>{}}\n", command, '^', typing->column + 1);
  std::cerr << fmt::format("error: {}\n", error.what());
}

}  // namespace actorflow::shell
