// Vectors of the instruction set being compiled for: the CPU back end's only hardware-specific code.
//
// They are GCC vector extensions, so arithmetic, comparisons, `?:` and `[]` work on them, scalars broadcast, and
// a * b + c becomes one instruction where there is one. Make no vector at namespace scope: its initialiser
// would run at import, on a processor that may lack the instructions.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define SEAOPS_INLINE inline __attribute__((always_inline))
#define SEAOPS_INLINE_LAMBDA __attribute__((always_inline))
#define SEAOPS_UNROLL _Pragma("GCC unroll 64")

namespace seaops::SEAOPS_ISA {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kRegisters = 32;
#else
constexpr int kVectorBytes = 16, kRegisters = 16;
#endif

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Doubles = double __attribute__((vector_size(kVectorBytes)));
using Indices = int __attribute__((vector_size(kVectorBytes)));
constexpr int kFloatLanes = kVectorBytes / 4, kDoubleLanes = kVectorBytes / 8;

template <class V>
using Lane = std::decay_t<decltype(std::declval<V>()[0])>;
template <class V>
constexpr int kLanes = sizeof(V) / sizeof(Lane<V>);

// No load or store needs alignment.
template <class V, class T>
SEAOPS_INLINE V load_as(const T* from) {
  V vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}
SEAOPS_INLINE Floats load(const float* from) { return load_as<Floats>(from); }
SEAOPS_INLINE Doubles load(const double* from) { return load_as<Doubles>(from); }

template <class V>
SEAOPS_INLINE void store(Lane<V>* to, V vector) {
  typedef Lane<V> Unaligned __attribute__((vector_size(sizeof(V)), aligned(alignof(Lane<V>))));
  *reinterpret_cast<Unaligned*>(to) = vector;
}

// Stops the compiler from loading a vector again for each of its uses.
template <class V>
SEAOPS_INLINE void keep_in_register([[maybe_unused]] V& vector) {
#if defined(__SSE2__)
  asm("" : "+v"(vector));
#endif
}

SEAOPS_INLINE Floats splat(float value) { return value - Floats{}; }
SEAOPS_INLINE Doubles splat(double value) { return value - Doubles{}; }

// a * b + c, rounded the same way wherever it is compiled.
SEAOPS_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

// c - a * b. The compiler would spend an instruction on negating a broadcast number.
SEAOPS_INLINE Floats subtract_product(Floats a, Floats b, Floats c) {
#if defined(__AVX512F__)
  return _mm512_fnmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fnmadd_ps(a, b, c);
#else
  return c - a * b;
#endif
}

// NaN in either wins.
SEAOPS_INLINE Floats maximum(Floats a, Floats b) { return b > a || b != b ? b : a; }

// The first `count` lanes, from 0 to all of them; the others load as zero. No memory past them is touched.
SEAOPS_INLINE Floats load_first(const float* from, int count) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps(__mmask16((1u << count) - 1), from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, __m256i(__v8si{0, 1, 2, 3, 4, 5, 6, 7} < count));
#else
  if (count == kFloatLanes) return load(from);
  return Floats{count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
}

SEAOPS_INLINE void store_first(float* to, Floats vector, int count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, __mmask16((1u << count) - 1), vector);
#else
  // AVX2 has a masked store, but it is very slow on AMD processors.
  if (count == kFloatLanes) return store(to, vector);
  using Four = float __attribute__((vector_size(16)));
  Four part = {vector[0], vector[1], vector[2], vector[3]};
#if defined(__AVX2__)
  if (count & 4) store(to, part), part = _mm256_extractf128_ps(vector, 1), to += 4;
#endif
  if (count & 2) to[0] = part[0], to[1] = part[1], part[0] = part[2], to += 2;
  if (count & 1) to[0] = part[0];
#endif
}

namespace detail {

template <class V, class Source, int... lane>
SEAOPS_INLINE V shuffle(V a, V b, Source source, std::integer_sequence<int, lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, source(lane)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){source(lane)...});
#endif
}

}  // namespace detail

// Lane i is lane source(i) of a followed by b. `source` is a lambda without captures.
template <class V, class Source>
SEAOPS_INLINE V shuffle(V a, V b, Source source) {
  return detail::shuffle(a, b, source, std::make_integer_sequence<int, kLanes<V>>());
}

// Lane i is lane indices[i] of `vector`.
SEAOPS_INLINE Floats permute(Floats vector, Indices indices) {
#if defined(__AVX512F__)
  return _mm512_maskz_permutexvar_ps(0xffff, __m512i(indices), vector);
#elif defined(__AVX2__)
  return _mm256_permutevar8x32_ps(vector, __m256i(indices));
#elif defined(__aarch64__)
  return Floats(vqtbl1q_u8(uint8x16_t(vector), uint8x16_t(indices * 0x04040404 + 0x03020100)));
#else
  return Floats{vector[indices[0]], vector[indices[1]], vector[indices[2]], vector[indices[3]]};
#endif
}

// On interleaved complex numbers: (re, im) -> (im, re).
template <class V>
SEAOPS_INLINE V swap_pairs(V a) {
  return shuffle(a, a, [](int i) { return i ^ 1; });
}

// The even and the odd lanes of a followed by b. zip_low and zip_high undo that.
template <class V>
SEAOPS_INLINE V evens(V a, V b) {
  return shuffle(a, b, [](int i) { return 2 * i; });
}
template <class V>
SEAOPS_INLINE V odds(V a, V b) {
  return shuffle(a, b, [](int i) { return 2 * i + 1; });
}
template <class V>
SEAOPS_INLINE V zip_low(V a, V b) {
  return shuffle(a, b, [](int i) { return i / 2 + i % 2 * kLanes<V>; });
}
template <class V>
SEAOPS_INLINE V zip_high(V a, V b) {
  return shuffle(a, b, [](int i) { return (i + kLanes<V>) / 2 + i % 2 * kLanes<V>; });
}

SEAOPS_INLINE void transpose(Floats (&rows)[kFloatLanes]) {
  const auto step = [&](int distance, auto low, auto high) SEAOPS_INLINE_LAMBDA {
    SEAOPS_UNROLL
    for (int i = 0; i < kFloatLanes; ++i)
      if (!(i & distance)) {
        const Floats a = rows[i], b = rows[i + distance];
        rows[i] = shuffle(a, b, low);
        rows[i + distance] = shuffle(a, b, high);
      }
  };
  // First within each four lanes, which is one instruction on every set; then whole blocks of four.
  const auto zip_first = [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * kFloatLanes; };
  const auto zip_second = [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * kFloatLanes + 2; };
  step(2, zip_first, zip_second);
  step(1, zip_first, zip_second);
  const auto even_blocks = [](int i) { return i / 4 * 8 + i % 4; };
  const auto odd_blocks = [](int i) { return i / 4 * 8 + i % 4 + 4; };
  if constexpr (kFloatLanes >= 8) step(4, even_blocks, odd_blocks);
  if constexpr (kFloatLanes >= 16) step(8, even_blocks, odd_blocks);
}

template <class V>
SEAOPS_INLINE Lane<V> sum(V vector) {
  SEAOPS_UNROLL
  for (int width = kLanes<V>; width > 1; width /= 2) vector = evens(vector, vector) + odds(vector, vector);
  return vector[0];
}

// Afterwards, the sum of vector i is in lane i % kFloatLanes of vector i / kFloatLanes.
template <int kCount>
SEAOPS_INLINE void sum_each(Floats (&vectors)[kCount]) {
  SEAOPS_UNROLL
  for (int step = 1; step < kFloatLanes; step *= 2) {
    SEAOPS_UNROLL
    for (int i = 0; i * step < kCount; i += 2) {
      const Floats a = vectors[i], b = (i + 1) * step < kCount ? vectors[i + 1] : a;
      vectors[i / 2] = evens(a, b) + odds(a, b);
    }
  }
}

template <class V>
SEAOPS_INLINE V square_root(V vector) {
  for (int i = 0; i < kLanes<V>; ++i) vector[i] = std::sqrt(vector[i]);
  return vector;
}

// kDoubleLanes floats, as doubles.
SEAOPS_INLINE Doubles load_widened(const float* from) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(from));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
#elif defined(__aarch64__)
  return vcvt_f64_f32(vld1_f32(from));
#else
  return Doubles{from[0], from[1]};
#endif
}

// The even and the odd lanes of `vector`, as doubles.
SEAOPS_INLINE std::pair<Doubles, Doubles> widen_pairs(Floats vector) {
  const Floats sorted = shuffle(vector, vector, [](int i) { return i % kDoubleLanes * 2 + i / kDoubleLanes; });

#if defined(__AVX512F__)
  const auto widen = [](__m256 half) SEAOPS_INLINE_LAMBDA { return Doubles(_mm512_maskz_cvtps_pd(0xff, half)); };
  return {widen(_mm512_extractf32x8_ps(sorted, 0)), widen(_mm512_extractf32x8_ps(sorted, 1))};
#elif defined(__AVX2__)
  return {_mm256_cvtps_pd(_mm256_castps256_ps128(sorted)), _mm256_cvtps_pd(_mm256_extractf128_ps(sorted, 1))};
#elif defined(__SSE2__)
  return {_mm_cvtps_pd(sorted), _mm_cvtps_pd(_mm_movehl_ps(sorted, sorted))};
#elif defined(__aarch64__)
  return {vcvt_f64_f32(vget_low_f32(sorted)), vcvt_high_f64_f32(sorted)};
#else
  return {Doubles{sorted[0], sorted[1]}, Doubles{sorted[2], sorted[3]}};
#endif
}

SEAOPS_INLINE void store_narrowed(float* to, Doubles vector) {
  using Half = float __attribute__((vector_size(kVectorBytes / 2)));
  store(to, __builtin_convertvector(vector, Half));
}

}  // namespace seaops::SEAOPS_ISA
