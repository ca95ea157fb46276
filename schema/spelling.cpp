#include "schema/spelling.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace actorflow {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace =
          diagonal + (std::tolower(static_cast<unsigned char>(letter)) == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> nearest_name(std::string_view wrong,
                                             std::span<const std::string_view> names) {
  const auto distance = [&](std::string_view name) {
    const bool has_letters_swapped = std::ranges::is_permutation(wrong, name);
    return has_letters_swapped ? 0 : edit_distance(wrong, name);
  };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest == names.end() || distance(*nearest) > std::min<size_t>(2, wrong.size() / 2))
    return std::nullopt;
  return *nearest;
}

}  // namespace actorflow
