// A power spectrogram without its temporaries: each pair of windows goes from samples to power in the first cache.
#include "spectrogram.h"

#include "fft.h"

namespace seaops::SEAOPS_ISA {
namespace {

constexpr double kLeastMean = 1e-30;

// Where the FFT leaves each frequency k <= size / 2, and then each -k. The phases of a delayed impulse tell.
const int* frequency_places(const Fft<float>& fft, float* re, float* im, const Context& context) {
  const int size = fft.size();
  int* places = context.scratch<int>(size + 2);
  std::fill_n(re, size, 0.f), std::fill_n(im, size, 0.f);
  re[1] = 1;
  fft.transform<kForward>(re, im);
  for (int at = 0; at < size; ++at) {
    const int k = int(std::lround(std::atan2(-im[at], re[at]) * size / (2 * M_PI))) & (size - 1);
    if (k <= size / 2) places[k] = at;
    if (const int negated = -k & (size - 1); negated <= size / 2) places[size / 2 + 1 + negated] = at;
  }
  return places;
}

void load_window(float* __restrict to, const float* from, const Spectrogram& p, int size) {
  const int filled = from ? p.window : 0;
  for (int i = 0; i < filled; ++i) to[i] = from[i] * p.taper[i];
  std::fill(to + filled, to + size, 0.f);
}

void one_series(const Spectrogram& p, int64_t index, const Fft<float>& fft, const int* places, float* memory) {
  const int size = fft.size();
  const int64_t windows = p.windows();
  float *const re = memory, *const im = re + size, *const spare = im + size;
  float* const power = p.power + index * windows * p.bins;
  double total = 0;
  for (int64_t w = 0; w < windows; w += 2) {
    // Two real windows are the parts of one complex one. With Z its spectrum, theirs are (Z[k] +- conj Z[-k]) / 2.
    const bool paired = w + 1 < windows;
    const float* samples = p.series + index * p.length + w * p.hop;
    load_window(re, samples, p, size);
    load_window(im, paired ? samples + p.hop : nullptr, p, size);
    fft.transform<kForward>(re, im);
    float *const first = power + w * p.bins, *const second = paired ? first + p.bins : spare;
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int k = 0; k < p.bins; ++k) {
      const int up = places[k], down = places[size / 2 + 1 + k];
      const float a_re = re[up] + re[down], a_im = im[up] - im[down];
      const float b_re = im[up] + im[down], b_im = re[down] - re[up];
      const float a = (a_re * a_re + a_im * a_im) / 4, b = (b_re * b_re + b_im * b_im) / 4;
      first[k] = a, second[k] = b, sum += a + b;
    }
    total += sum;
  }
  const float scale = float(1 / std::max(total / double(windows * p.bins), kLeastMean));
  for (int64_t i = 0; i < windows * p.bins; ++i) power[i] *= scale;
}

}  // namespace

void run(const Spectrogram& p, const Context& context) {
  static_assert(Spectrogram::kLeastLogSize >= Fft<float>::kLeastLogSize);
  const Fft<float> fft(p.log_size, Crew(1), context);
  const int workers = workers_for(context, p.batch > 1);
  const PerWorker<float> memory(context, workers, 3 * fft.size());
  const int* places = frequency_places(fft, memory[0], memory[0] + fft.size(), context);
  in_parallel(workers, [&](int worker) {
    const Range own = part_of({0, p.batch}, workers, worker);
    for (int64_t index = own.begin; index < own.end; ++index) one_series(p, index, fft, places, memory[worker]);
  });
}

}  // namespace seaops::SEAOPS_ISA
