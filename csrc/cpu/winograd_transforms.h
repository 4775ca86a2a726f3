// Winograd's minimal filtering at the points 0, infinity and the N-th roots of unity.
//
// Along one axis, m outputs of an r-tap filter take N + 2 = m + r - 1 products:
//   output = collect(evaluate(filter) * decompose(input)),
// and the filter's gradient is collect(evaluate(output's gradient) * decompose(conj(input))). Complex data can use
// the roots of unity, where the transforms are small DFTs: cheap, and well conditioned. They mix a whole tile, so
// the error is relative to a tile's largest value, where that of a direct sum is relative to each output's own terms.
//
// Values at the points are ordered as the roots, then 0, then infinity. The roots alone give a cyclic convolution, and
// the other two undo its wrapping. A tile that holds a whole axis can do without them: only padding wraps around.
#pragma once

#include "complex_vectors.h"

// With ASan's checks, a copy of each DFT at every use would double the time to compile.
#if defined(__SANITIZE_ADDRESS__)
#define SEAOPS_INLINE_DFT __attribute__((noinline))
#else
#define SEAOPS_INLINE_DFT SEAOPS_INLINE
#endif

namespace seaops::SEAOPS_ISA::winograd {

// N, and whether the points 0 and infinity are left out. N is zero for an axis with one tap and one point.
struct Roots {
  int count;
  bool cyclic;
};

constexpr Roots kRootChoices[] = {{0, false}, {4, false}, {6, false}, {8, false}, {16, false}, {3, true},
                                  {4, true},  {5, true},  {6, true},  {7, true},  {8, true}};
constexpr int kMaxRoots = 8;   // along each of two axes
constexpr int kRowRoots = 16;  // along the width, for a filter of one row

// z[p] becomes the sum of z[j] exp(2 pi i j p / N).
template <int N>
SEAOPS_INLINE_DFT void dft(Split (&z)[N]) {
  if constexpr (N == 2) {
    const Split difference = z[0] - z[1];
    z[0] = z[0] + z[1], z[1] = difference;
  } else if constexpr (N % 2) {
    Split both[N / 2 + 1], apart[N / 2 + 1];
    const Split first = z[0];
    SEAOPS_UNROLL
    for (int j = 1; j <= N / 2; ++j) both[j] = z[j] + z[N - j], apart[j] = z[j] - z[N - j], z[0] = z[0] + both[j];
    SEAOPS_UNROLL
    for (int p = 1; p <= N / 2; ++p) {
      Split middle = first, side;
      SEAOPS_UNROLL
      for (int j = 1; j <= N / 2; ++j) {
        const double angle = 2 * M_PI * j * p / N;
        const Split term = apart[j] * float(std::sin(angle));
        middle = middle + both[j] * float(std::cos(angle)), side = j == 1 ? term : side + term;
      }
      z[p] = middle + times_i(side), z[N - p] = middle - times_i(side);
    }
  } else {
    constexpr int kHalf = N / 2;
    Split even[kHalf], odd[kHalf];
    // An odd half needs no twiddle factors, as j + N / 2 then runs through the odd indices.
    SEAOPS_UNROLL
    for (int j = 0; j < kHalf; ++j) even[j] = z[2 * j], odd[j] = z[(2 * j + (kHalf % 2 ? kHalf : 1)) % N];
    dft(even), dft(odd);
    SEAOPS_UNROLL
    for (int p = 0; p < kHalf; ++p) {
      Split turned = odd[p];
      if (kHalf % 2 && p % 2) turned = {-turned.re, -turned.im};
      if (kHalf % 2 == 0 && 4 * p >= N) turned = times_i(turned);
      const int sixteenths = kHalf % 2 ? 0 : 16 * p / N % 4;  // of a turn, past the last quarter
      constexpr float kCosines[] = {1, 0.9238795325f, 0.7071067812f, 0.3826834324f};
      if (sixteenths == 2) turned = (turned + times_i(turned)) * kCosines[2];
      if (sixteenths % 2) turned = turned * kCosines[sixteenths] + times_i(turned) * kCosines[4 - sixteenths];
      z[p] = even[p] + turned, z[p + kHalf] = even[p] - turned;
    }
  }
}

// Each transform takes value j from get(j), and gives result j to put(j, value).

// From N + 2 inputs, or N if cyclic, to the points.
struct Decompose {
  template <int N, class Get, class Put>
  static SEAOPS_INLINE void apply(bool cyclic, int, Get get, Put put) {
    Split z[N];
    SEAOPS_UNROLL
    for (int j = 0; j < N; ++j) z[j] = get((N - j) % N);
    if (!cyclic) {
      const Split last = get(N);
      put(N, z[0] - last);
      put(N + 1, get(N + 1) - z[N - 1]);
      z[0] = last;
    }
    dft(z);
    SEAOPS_UNROLL
    for (int p = 0; p < N; ++p) put(p, z[p] * (1.0f / N));
  }
};

// From a polynomial's `count` coefficients, at most N + 1, to its values at the points.
struct Evaluate {
  template <int N, class Get, class Put>
  static SEAOPS_INLINE void apply(bool cyclic, int count, Get get, Put put) {
    Split z[N];
    SEAOPS_UNROLL
    for (int j = 0; j < N; ++j) z[j] = j < count ? get(j) : Split{};
    if (!cyclic) put(N, z[0]), put(N + 1, get(count - 1));
    if (count > N) z[0] = z[0] + get(N);
    dft(z);
    SEAOPS_UNROLL
    for (int p = 0; p < N; ++p) put(p, z[p]);
  }
};

// The transpose of Evaluate: from the points to `count` results.
struct Collect {
  template <int N, class Get, class Put>
  static SEAOPS_INLINE void apply(bool cyclic, int count, Get get, Put put) {
    Split z[N];
    SEAOPS_UNROLL
    for (int p = 0; p < N; ++p) z[p] = get(p);
    dft(z);
    const Split last = cyclic ? Split{} : get(N + 1);
    if (count > N) put(N, z[0] + last);
    if (!cyclic) z[0] = z[0] + get(N);
    SEAOPS_UNROLL
    for (int j = 0; j < N; ++j)
      if (j < count) put(j, j == count - 1 ? z[j] + last : z[j]);
  }
};

// Transforms each of `lines` lines: get(line, j) to put(line, j, value).
template <class Transform, int kMostRoots = kMaxRoots, class Get, class Put>
SEAOPS_INLINE void transform_lines(Roots roots, int count, int lines, Get get, Put put) {
  const auto each = [&](auto n) SEAOPS_INLINE_LAMBDA {
    for (int line = 0; line < lines; ++line)
      Transform::template apply<n()>(
          n() % 2 || roots.cyclic, count, [&](int j) SEAOPS_INLINE_LAMBDA { return get(line, j); },
          [&](int j, Split z) SEAOPS_INLINE_LAMBDA { put(line, j, z); });
  };
  if (roots.count == 3) return each(std::integral_constant<int, 3>());
  if (roots.count == 4) return each(std::integral_constant<int, 4>());
  if (roots.count == 5) return each(std::integral_constant<int, 5>());
  if (roots.count == 6) return each(std::integral_constant<int, 6>());
  if (roots.count == 7) return each(std::integral_constant<int, 7>());
  if (roots.count == 8) return each(std::integral_constant<int, 8>());
  if constexpr (kMostRoots == kRowRoots)
    if (roots.count == kRowRoots) return each(std::integral_constant<int, kRowRoots>());
  for (int line = 0; line < lines; ++line) put(line, 0, get(line, 0));
}

}  // namespace seaops::SEAOPS_ISA::winograd
