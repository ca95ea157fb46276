// Winograd's minimal filtering, as in Lavin and Gray (2015), on tiles of 6 by 6 pixels. Along each
// axis, polynomials are multiplied by their values at 0, +-a, +-b and infinity.
#pragma once

#include <array>

#include "kernels/cpu/matrix/vectors.hpp"

namespace actorflow::cpu::winograd {

inline constexpr int side = 6;
inline constexpr int points = side * side;

/// Near each other's reciprocals, which keeps rounding errors small.
inline constexpr float a = 0.625F;
inline constexpr float b = 1.5F;
inline constexpr float aa = a * a;
inline constexpr float bb = b * b;

/// One over the product of a point's differences from the others.
inline constexpr std::array<float, side> weights{1 / (aa * bb),
                                                 1 / (2 * aa * (aa - bb)),
                                                 1 / (2 * aa * (aa - bb)),
                                                 1 / (2 * bb * (bb - aa)),
                                                 1 / (2 * bb * (bb - aa)),
                                                 1};

template <class Vector, size_t Count>
using Line = std::array<Vector, Count>;

/// For six pixels of an image.
struct Spread {
  static constexpr int from = side;
  static constexpr int to = side;

  template <class Vector>
  Line<Vector, side> operator()(const Line<Vector, side>& d) const {
    const Vector even_a = d[4] - bb * d[2];
    const Vector odd_a = d[3] - bb * d[1];
    const Vector even_b = d[4] - aa * d[2];
    const Vector odd_b = d[3] - aa * d[1];
    return {aa * bb * d[0] + (d[4] - (aa + bb) * d[2]),
            even_a + a * odd_a,
            even_a - a * odd_a,
            even_b + b * odd_b,
            even_b - b * odd_b,
            aa * bb * d[1] + (d[5] - (aa + bb) * d[3])};
  }
};

/// A polynomial's values at the points.
template <int Terms>
struct Evaluate {
  static constexpr int from = Terms;
  static constexpr int to = side;

  /// The terms `First`, `First + 2` and so on, as a polynomial in `square`.
  template <int First, class Vector>
  static Vector alternate(const Line<Vector, Terms>& x, float square) {
    if constexpr (First + 2 < Terms) return x[First] + square * alternate<First + 2>(x, square);
    return x[First];
  }

  template <class Vector>
  Line<Vector, side> operator()(const Line<Vector, Terms>& x) const {
    const Vector even_a = alternate<0>(x, aa);
    const Vector odd_a = alternate<1>(x, aa);
    const Vector even_b = alternate<0>(x, bb);
    const Vector odd_b = alternate<1>(x, bb);
    return {
        x[0],        even_a + a * odd_a, even_a - a * odd_a, even_b + b * odd_b, even_b - b * odd_b,
        x[Terms - 1]};
  }
};

/// The transpose of `Evaluate`.
template <int Terms>
struct Collect {
  static constexpr int from = side;
  static constexpr int to = Terms;

  template <class Vector>
  Line<Vector, Terms> operator()(const Line<Vector, side>& y) const {
    const std::array at_a{y[1] + y[2], y[1] - y[2]};
    const std::array at_b{y[3] + y[4], y[3] - y[4]};
    constexpr std::array<float, 5> a_to{1, a, aa, aa * a, aa * aa};
    constexpr std::array<float, 5> b_to{1, b, bb, bb * b, bb * bb};
    Line<Vector, Terms> x;
#pragma GCC unroll 5
    for (int i = 0; i < Terms; ++i) x[i] = a_to[i] * at_a[i % 2] + b_to[i] * at_b[i % 2];
    x[0] += y[0];
    x[Terms - 1] += y[5];
    return x;
  }
};

/// Applies a transform along both axes, from `load(row, column)` to `store(row, column, value)`.
template <class Transform, class Load, class Store>
[[gnu::flatten]] void transform_tile(const Load& load, const Store& store) {
  using Vector = decltype(load(0, 0));
  std::array<Line<Vector, Transform::from>, Transform::to> half;
#pragma GCC unroll 6
  for (int column = 0; column < Transform::from; ++column) {
    Line<Vector, Transform::from> line;
#pragma GCC unroll 6
    for (int row = 0; row < Transform::from; ++row) line[row] = load(row, column);
    const auto changed = Transform{}(line);
#pragma GCC unroll 6
    for (int row = 0; row < Transform::to; ++row) half[row][column] = changed[row];
  }
#pragma GCC unroll 6
  for (int row = 0; row < Transform::to; ++row) {
    const auto changed = Transform{}(half[row]);
#pragma GCC unroll 6
    for (int column = 0; column < Transform::to; ++column) store(row, column, changed[column]);
  }
}

}  // namespace actorflow::cpu::winograd
