// SSA with short windows: the loops over the series that the exact solver needs.
#include "hankel_exact.h"

#include "hankel_team.h"

namespace seaops::SEAOPS_ISA {
namespace {

constexpr int kLagTile = 12, kLagGroup = 4;      // a group's lags share one load of their later samples
constexpr int kFilterTile = 3, kOutputTile = 4;  // filters, and vectors of each one's outputs, in registers

// sums[i] is that of x[k] x[k + first + i] over `count` values of k, from kLagGroup - 1 - i % kLagGroup on.
// Starting the lags at different k lets six loads feed twelve sums.
template <int kLags>
void lag_tile(const float* x, int count, int first, double* sums) {
  constexpr int kChunk = 64 * kDoubleLanes;  // summed apart, which bounds the rounding
  Doubles totals[kLags] = {};
  for (const float *at = x + kLagGroup - 1, *end = at + count; at < end;) {
    Doubles parts[kLags] = {};
    for (const float* stop = at + smaller<std::ptrdiff_t>(kChunk, end - at); at < stop; at += kDoubleLanes) {
      __builtin_prefetch(at + 256);
      SEAOPS_UNROLL
      for (int i = 0; i < kLags; ++i)
        parts[i] += load_widened(at - i % kLagGroup) * load_widened(at + first + i / kLagGroup * kLagGroup);
    }
    SEAOPS_UNROLL
    for (int i = 0; i < kLags; ++i) totals[i] += parts[i];
  }
  for (int i = 0; i < kLags; ++i) sums[i] = sum(totals[i]);
}

constexpr decltype(&lag_tile<2>) kLagTiles[] = {lag_tile<2>, lag_tile<4>,  lag_tile<6>,
                                                lag_tile<8>, lag_tile<10>, lag_tile<12>};

SEAOPS_INLINE Floats load_samples(const float* from, float) { return load(from); }
SEAOPS_INLINE Doubles load_samples(const float* from, double) { return load_widened(from); }
SEAOPS_INLINE void store_samples(float* to, Floats vector) { store(to, vector); }
SEAOPS_INLINE void store_samples(float* to, Doubles vector) { store_narrowed(to, vector); }

// Applies kCount filters from `first` on to make `outputs` samples each.
template <int kCount, class Real>
__attribute__((noinline)) void filter_tile(const Filters<Real>& f, std::int64_t first, const float* x, int outputs) {
  using Vector = decltype(load_samples(x, Real()));
  constexpr int kWidth = kLanes<Vector>, kStep = kOutputTile * kWidth;
  const Real* taps = f.taps + first * f.pitch;
  const std::int64_t stride = f.stride, pitch = f.pitch;
  float* output = f.output + first * stride + f.lead;
  if (outputs < kStep) {
    for (int c = 0; c < kCount; ++c)
      for (int n = 0; n < outputs; ++n) {
        Real total = 0;
        for (int j = 0; j < f.width; ++j) total += taps[c * pitch + j] * x[n + j];
        output[c * stride + n] = float(total);
      }
    return;
  }
  // The first and the last step overlap their neighbours, so that the others can store whole cache lines.
  const int misaligned = reinterpret_cast<std::uintptr_t>(output) / sizeof(float) % kWidth;
  for (int next = -misaligned; next < outputs; next += kStep) {
    const int n = std::clamp(next, 0, outputs - kStep);
    Vector totals[kCount][kOutputTile] = {};
    const auto add_tap = [&](int j, bool mirrored) SEAOPS_INLINE_LAMBDA {
      SEAOPS_UNROLL
      for (int v = 0; v < kOutputTile; ++v) {
        Vector samples = load_samples(x + n + j + v * kWidth, Real());
        if (mirrored) samples += load_samples(x + n + f.width - 1 - j + v * kWidth, Real());
        keep_in_register(samples);
        SEAOPS_UNROLL
        for (int c = 0; c < kCount; ++c) totals[c][v] += taps[c * pitch + j] * samples;
      }
    };
    // A filter with a lead is symmetric, so its first and last `lead` taps pair up.
    for (int j = 0; j < f.lead; ++j) add_tap(j, true);
    for (int j = f.lead; j < f.width - f.lead; ++j) add_tap(j, false);
    SEAOPS_UNROLL
    for (int c = 0; c < kCount; ++c) {
      SEAOPS_UNROLL
      for (int v = 0; v < kOutputTile; ++v) store_samples(output + c * stride + n + v * kWidth, totals[c][v]);
    }
  }
}

class ExactThread : public Thread {
 public:
  explicit ExactThread(const Hankel& p) : p_(p) {}

  const float* series() const { return p_.series; }

  void lag_sums(double* sums) const {
    const float* x = p_.series;
    const int columns = p_.columns(), whole = larger(columns - kLagGroup + 1, 0) / kDoubleLanes * kDoubleLanes;
    for (int first = 0; first < p_.rows; first += kLagTile) {
      const int lags = smaller(p_.rows - first, kLagTile);
      double tile[kLagTile] = {};
      if (whole) kLagTiles[(lags - 1) / 2](x, whole, first, tile);
      for (int lag = first; lag < first + lags; ++lag) {
        const int start = smaller(kLagGroup - 1 - lag % kLagGroup, columns);
        double rest = 0;
        for (int k = 0; k < start; ++k) rest += double(x[k]) * x[k + lag];
        for (int k = start + whole; k < columns; ++k) rest += double(x[k]) * x[k + lag];
        sums[lag] = tile[lag - first] + rest;
      }
    }
  }

  template <class Real>
  void filter(const Filters<Real>& filters) const {
    const int outputs = p_.length - filters.width + 1;
    int first = 0;
    for (; first + kFilterTile <= filters.count; first += kFilterTile)
      filter_tile<kFilterTile>(filters, first, p_.series, outputs);
    if (filters.count - first == 2) filter_tile<2>(filters, first, p_.series, outputs);
    if (filters.count - first == 1) filter_tile<1>(filters, first, p_.series, outputs);
  }

 private:
  const Hankel& p_;
};

}  // namespace

void run(const HankelExact& p, const Context& context) {
  using Solver = ExactSolver<ExactThread>;
  for_each_series(p, workers_for(context, p.batch > 1), context, Solver::doubles(p),
                  [](const Hankel& one, double* memory) {
                    ExactThread thread(one);
                    Solver(thread, one, memory).solve();
                  });
}

}  // namespace seaops::SEAOPS_ISA
