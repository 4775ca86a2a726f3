// Winograd's minimal filtering for real series: four outputs of a filter of four taps, from seven products.
//
//   outputs = collect(evaluate(taps) * decompose(seven inputs))
//
// Each transform takes value j from get(j), and gives result j to put(j, value).
#pragma once

#include "simd.h"

namespace seaops::SEAOPS_ISA::real_winograd {

constexpr int kStep = 4, kPoints = 2 * kStep - 1;

struct Factors {
  double powers[kPoints][kStep] = {};
  double basis[kPoints][kPoints] = {};  // the coefficients of the polynomial that is 1 at a point and 0 at the others

  constexpr Factors() {
    constexpr double kAt[kPoints] = {0, 1, -1, 0.5, -0.5, 2, -2};
    for (int point = 0; point < kPoints; ++point) {
      powers[point][0] = basis[point][0] = 1;
      for (int j = 1; j < kStep; ++j) powers[point][j] = powers[point][j - 1] * kAt[point];
      for (int other = 0; other < kPoints; ++other)
        for (int j = kPoints - 1; j >= 0 && other != point; --j)
          basis[point][j] = ((j ? basis[point][j - 1] : 0) - kAt[other] * basis[point][j]) / (kAt[point] - kAt[other]);
    }
  }
};

constexpr Factors kFactors;

template <int kResults, int kValues, class Factor, class Get, class Put>
SEAOPS_INLINE void apply(Factor factor, Get get, Put put) {
  Floats values[kValues];
  SEAOPS_UNROLL
  for (int j = 0; j < kValues; ++j) values[j] = get(j);
  SEAOPS_UNROLL
  for (int i = 0; i < kResults; ++i) {
    Floats result = -Floats{};  // adding to -0 compiles to nothing
    SEAOPS_UNROLL
    for (int j = 0; j < kValues; ++j)
      if (factor(i, j) != 0) result += values[j] * float(factor(i, j));
    put(i, result);
  }
}

template <class Get, class Put>
SEAOPS_INLINE void decompose(Get get, Put put) {
  apply<kPoints, kPoints>([](int point, int j) { return kFactors.basis[point][j]; }, get, put);
}

template <class Get, class Put>
SEAOPS_INLINE void evaluate(Get get, Put put) {
  apply<kPoints, kStep>([](int point, int j) { return kFactors.powers[point][j]; }, get, put);
}

template <class Get, class Put>
SEAOPS_INLINE void collect(Get get, Put put) {
  apply<kStep, kPoints>([](int j, int point) { return kFactors.powers[point][j]; }, get, put);
}

}  // namespace seaops::SEAOPS_ISA::real_winograd
