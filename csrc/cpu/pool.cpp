#include "pool.h"

#include "complex_vectors.h"

namespace seaops::SEAOPS_ISA {
namespace {

constexpr int64_t kWorthWaking = 1 << 15;  // values
constexpr int kReach = 3, kSide = 2 * kReach + 1;

// One vector of channels of one output. Its window's pixels are at rows[y] + columns[x].
SEAOPS_INLINE Floats sum_of_maxima(const float* const (&rows)[kSide], const int64_t (&columns)[kSide], int64_t channel,
                                   int count) {
  Floats rings[kReach + 1];
  std::fill_n(rings, kReach + 1, splat(-INFINITY));
  SEAOPS_UNROLL
  for (int y = 0; y < kSide; ++y) {
    SEAOPS_UNROLL
    for (int x = 0; x < kSide; ++x) {
      const float* from = rows[y] + columns[x] + channel;
      Floats& ring = rings[std::max(std::abs(y - kReach), std::abs(x - kReach))];
      ring = maximum(ring, count == kFloatLanes ? load(from) : load_first(from, count));
    }
  }
  Floats largest = rings[0], total = largest;
  for (int ring = 1; ring <= kReach; ++ring) total += largest = maximum(largest, rings[ring]);
  return total;
}

}  // namespace

void run(const PyramidPool& p, const Context& context) {
  const int64_t height = ceil_div<int64_t>(p.height, 2), width = ceil_div<int64_t>(p.width, 2);
  const int64_t row_length = p.width * p.channels, size = p.batch * height * width * p.channels;
  const int workers = workers_for(context, size >= kWorthWaking);
  prefer_huge_pages(p.output, size);
  // In place of the padding, a window takes the edge again, which changes no maximum.
  const auto nearest = [](int64_t output, int tap, int64_t inputs) {
    return std::clamp<int64_t>(2 * output + tap - kReach, 0, inputs - 1);
  };
  in_parallel(workers, [&](int worker) {
    const Range share = part_of({0, p.batch * height}, workers, worker);
    for (int64_t row = share.begin; row < share.end; ++row) {
      const float* rows[kSide];
      for (int y = 0; y < kSide; ++y)
        rows[y] = p.input + (row / height * p.height + nearest(row % height, y, p.height)) * row_length;
      for (int64_t pixel = 0; pixel < width; ++pixel) {
        int64_t columns[kSide];
        for (int x = 0; x < kSide; ++x) columns[x] = nearest(pixel, x, p.width) * p.channels;
        float* const to = p.output + (row * width + pixel) * p.channels;
        const float* const coming = rows[kSide - 1] + row_length + 4 * pixel * p.channels;  // the next two rows
        for_each_step<kFloatLanes>(p.channels, [&](int64_t channel, int count) SEAOPS_INLINE_LAMBDA {
          for (int line = 0; line < 4; ++line) prefetch(coming + 4 * channel + line * kFloatLanes);
          store_first(to + channel, sum_of_maxima(rows, columns, channel, count), count);
        });
      }
    }
  });
}

// In double, no square leaves the range. As for hypot, an infinite part gives infinity even beside NaN.
void run(const Modulus& p, const Context& context) {
  const int workers = workers_for(context, p.size >= kWorthWaking);
  prefer_huge_pages(p.output, p.size);
  in_parallel(workers, [&](int worker) {
    const Range share = part_of({0, p.size}, workers, worker, 16);
    for_each_step<kComplexLanes>(share.size(), [&](int64_t i, int count) SEAOPS_INLINE_LAMBDA {
      const auto [re, im] = widen_pairs(load_interleaved(p.input + share.begin + i, count));
      const Doubles rr = re * re, ii = im * im, infinity = splat(double(INFINITY));
      float moduli[kComplexLanes];
      store_narrowed(moduli, square_root(rr == infinity || ii == infinity ? infinity : rr + ii));
      std::copy_n(moduli, count, p.output + share.begin + i);
    });
  });
}

}  // namespace seaops::SEAOPS_ISA
