// Winograd's minimal filtering for real series: m outputs of a filter of 8 - m taps, from seven products.
//
//   outputs = collect(evaluate(taps) * decompose(seven inputs))
//
// Each transform takes value j from get(j), and gives result j to put(j, value). After 0, the points come in pairs of
// opposite signs, whose factors differ only in the sign of the odd ones.
#pragma once

#include "simd.h"

namespace seaops::SEAOPS_ISA::real_winograd {

constexpr int kPoints = 7;
constexpr int kMostTerms = 5;  // taps or outputs; higher powers of the points would cost accuracy

struct Factors {
  double powers[kPoints][kMostTerms] = {};
  double basis[kPoints][kPoints] = {};  // the coefficients of the polynomial that is 1 at a point and 0 at the others

  constexpr Factors() {
    constexpr double kAt[kPoints] = {0, 1, -1, 0.5, -0.5, 2, -2};
    for (int point = 0; point < kPoints; ++point) {
      powers[point][0] = basis[point][0] = 1;
      for (int j = 1; j < kMostTerms; ++j) powers[point][j] = powers[point][j - 1] * kAt[point];
      for (int other = 0; other < kPoints; ++other)
        for (int j = kPoints - 1; j >= 0 && other != point; --j)
          basis[point][j] = ((j ? basis[point][j - 1] : 0) - kAt[other] * basis[point][j]) / (kAt[point] - kAt[other]);
    }
  }
};

constexpr Factors kFactors;

template <int kValues, class Factor, class Get, class Put>
SEAOPS_INLINE void to_points(Factor factor, Get get, Put put) {
  Floats values[kValues];
  SEAOPS_UNROLL
  for (int j = 0; j < kValues; ++j) values[j] = get(j);
  const auto every_second = [&](int point, int first) SEAOPS_INLINE_LAMBDA {
    Floats result = -Floats{};  // adding to -0 compiles to nothing
    SEAOPS_UNROLL
    for (int j = first; j < kValues; j += 2)
      if (factor(point, j) != 0) result += values[j] * float(factor(point, j));
    return result;
  };
  put(0, every_second(0, 0));
  SEAOPS_UNROLL
  for (int point = 1; point < kPoints; point += 2) {
    const Floats even = every_second(point, 0), odd = every_second(point, 1);
    put(point, even + odd), put(point + 1, even - odd);
  }
}

template <class Get, class Put>
SEAOPS_INLINE void decompose(Get get, Put put) {
  to_points<kPoints>([](int point, int j) { return kFactors.basis[point][j]; }, get, put);
}

// Taps past the filter's end must be zero.
template <class Get, class Put>
SEAOPS_INLINE void evaluate(Get get, Put put) {
  to_points<kMostTerms>([](int point, int j) { return kFactors.powers[point][j]; }, get, put);
}

template <class Get, class Put>
SEAOPS_INLINE void collect(int outputs, Get get, Put put) {
  Floats pairs[kPoints];  // their sums and differences
  SEAOPS_UNROLL
  for (int point = 1; point < kPoints; point += 2)
    pairs[point] = get(point) + get(point + 1), pairs[point + 1] = get(point) - get(point + 1);
  SEAOPS_UNROLL
  for (int j = 0; j < kMostTerms; ++j) {
    if (j >= outputs) return;
    Floats result = j ? -Floats{} : get(0);
    SEAOPS_UNROLL
    for (int point = 1; point < kPoints; point += 2) result += pairs[point + j % 2] * float(kFactors.powers[point][j]);
    put(j, result);
  }
}

}  // namespace seaops::SEAOPS_ISA::real_winograd
