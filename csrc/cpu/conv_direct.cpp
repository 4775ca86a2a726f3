// Depthwise and other thin convolutions, summed directly: their groups are too narrow to fill a matrix product.
#include "direct_patches.h"
#include "long_sums.h"

namespace seaops::SEAOPS_ISA {
namespace {

using namespace direct;

constexpr int kBlockTerms = 256;  // in one running sum

SEAOPS_INLINE void add_products(Floats& straight, Floats& crossed, Floats a, Floats b, Floats swapped_b) {
  keep_in_register(a);
  straight = multiply_add(a, b, straight), crossed = multiply_add(a, swapped_b, crossed);
}

// From the sums of a * b and of a * swap(b), lane by lane, to the sum of a * conj(b).
SEAOPS_INLINE Floats conjugate_product(Floats straight, Floats crossed) {
  return shuffle(straight + swap_pairs(straight), crossed - swap_pairs(crossed),
                 [](int i) { return i + i % 2 * kFloatLanes; });
}

void convolve(const ConvShape& shape, const Complex* source, const Complex* weight, bool backward, const Complex* bias,
              Complex* target, const Finisher* finish, int workers, const Context& context) {
  const Problem p(shape, backward, source, target, workers, context);
  Complex* const table = context.scratch<Complex>(p.lanes.table_size(p.taps));  // the conjugates of the factors
  fill_with_zeros(table, p.lanes.table_size(p.taps));
  p.lanes.for_each_weight(p.taps, backward, [&](int64_t entry, int64_t index) {
    table[entry] = {weight[index].re, backward ? weight[index].im : -weight[index].im};
  });

  in_parallel(workers, [&](int worker) {
    p.for_each_segment(worker, [&](int64_t row, const Walk& across, Range range) {
      const int64_t pitch = p.target_pitch(), step = across.step * pitch;
      const auto sum = [=](const Patch& patch, int64_t index, int pixels, Range channels) SEAOPS_INLINE_LAMBDA {
        const int count = int(channels.size());
        Floats straight[kBlockPixels] = {}, crossed[kBlockPixels] = {};
        Floats earlier[kBlockPixels];
        std::fill_n(earlier, kBlockPixels, bias ? load_interleaved(bias + channels.begin, count) : Floats{});
        int room = kBlockTerms;
        patch.for_each([&](int64_t entry, auto value_of) SEAOPS_INLINE_LAMBDA {
          const Floats factor = load_interleaved(table + entry), swapped = swap_pairs(factor);
          SEAOPS_UNROLL
          for (int i = 0; i < kBlockPixels; ++i) add_products(straight[i], crossed[i], value_of(i), factor, swapped);
          if (__builtin_expect(--room, 1)) return;
          room = kBlockTerms;
          SEAOPS_UNROLL
          for (int i = 0; i < kBlockPixels; ++i)
            earlier[i] += conjugate_product(straight[i], crossed[i]), straight[i] = crossed[i] = Floats{};
        });
        SEAOPS_UNROLL
        for (int i = 0; i < kBlockPixels; ++i)
          if (i < pixels)
            store_interleaved(target + index + i * step, conjugate_product(straight[i], crossed[i]) + earlier[i],
                              count);
      };
      p.for_each_patch(worker, row, across, range, sum);
      if (finish) (*finish)(worker, {(row * p.width.targets + range.begin) * pitch, pitch, range.size(), {0, pitch}});
    });
  });
}

double cycles(const ConvShape& shape, Pass pass) {
  const bool backward = pass == Pass::kInputGradient;
  const GroupLanes lanes = Problem::lanes_of(shape, backward);
  const double rows = shape.batch * shape.height.output, pixels = rows * round_up(shape.width.output, kBlockPixels);
  // Long pixels are slow to stream side by side.
  const double step = (lanes.sources > 4 * kComplexLanes ? 1.5 : 0.75) + 0.25 * (pass == Pass::kWeightGradient);
  const bool permutes =
      lanes.groups_per_vector > 1 && (lanes.sources * lanes.targets > 1 || lanes.groups < kComplexLanes);
  const double tap = step * lanes.sources + (permutes ? 1.5 : 0.4);
  const double stores = backward ? shape.height.stride * shape.width.stride : 1;
  const ConvAxis& across = shape.width;  // on a narrow map, a block meets few of its taps
  const int64_t span = across.input + (std::min<int64_t>(kBlockPixels, across.output) - 1) * across.stride;
  const double taps = shape.height.kernel * std::min(across.kernel, ceil_div(span, across.dilation));
  const double pixel = lanes.vectors * (taps * tap + 7 * stores) + 6 * stores;
  return pixels * pixel + 40 * rows * taps + 14.0 * lanes.table_size(shape.taps());
}

void forward(const ConvForward& p, const Finisher& finish, int workers, const Context& context) {
  convolve(p.shape, p.input, p.weight, false, p.bias, p.output, &finish, workers, context);
}

void input_gradient(const ConvBackward& p, int workers, const Context& context) {
  convolve(p.shape, p.grad_output, p.weight, true, nullptr, p.grad_input, nullptr, workers, context);
}

void weight_gradient(const ConvBackward& given, int workers, const Context& context) {
  constexpr int64_t kBlocksTogether = 4;  // with LongSums' own count, this bounds the terms of a sum in float
  const Problem p(given.shape, false, given.input, given.grad_output, workers, context);
  // Each entry of a table of weights becomes two vectors of sums, straight and crossed.
  const int64_t size = 2 * p.lanes.table_size(p.taps), pitch = p.target_pitch();
  const int64_t blocks = ceil_div<int64_t>(p.tasks(), workers) * ceil_div(p.width.targets, p.segments * kBlockPixels);
  const PerWorker<Complex> tables(context, workers, size);
  const PerWorker<double> room(context, workers, LongSums::room(size, ceil_div(blocks, kBlocksTogether)));
  in_parallel(workers, [&](int worker) {
    Complex* const table = tables[worker];
    fill_with_zeros(table, size);
    LongSums sums(table, 1, size, size, room[worker]);
    int64_t done = 0;
    const auto correlate = [&](const Patch& patch, int64_t index, int pixels, Range channels) SEAOPS_INLINE_LAMBDA {
      if (channels.begin == 0 && done++ % kBlocksTogether == 0 && !sums.continues()) fill_with_zeros(table, size);
      Floats gradients[kBlockPixels], swapped[kBlockPixels];
      SEAOPS_UNROLL
      for (int i = 0; i < kBlockPixels; ++i) {
        gradients[i] = i < pixels ? load_interleaved(p.target + index + i * pitch, int(channels.size())) : Floats{};
        swapped[i] = swap_pairs(gradients[i]);
      }
      patch.for_each([&](int64_t entry, auto value_of) SEAOPS_INLINE_LAMBDA {
        Floats straight{}, crossed{};
        SEAOPS_UNROLL
        for (int i = 0; i < kBlockPixels; ++i) add_products(straight, crossed, value_of(i), gradients[i], swapped[i]);
        Complex* const pair = table + 2 * entry;
        store_interleaved(pair, load_interleaved(pair) + straight);
        store_interleaved(pair + kComplexLanes, load_interleaved(pair + kComplexLanes) + crossed);
      });
    };
    p.for_each_segment(worker, [&](int64_t row, const Walk& across, Range range) {
      p.for_each_patch(worker, row, across, range, correlate);
    });
    sums.finish();
  });

  Complex* const table = tables[0];
  for (int worker = 1; worker < workers; ++worker) add_to(table, tables[worker], size);
  for (int64_t entry = 0; 2 * entry < size; entry += kComplexLanes)
    store_interleaved(table + entry, conjugate_product(load_interleaved(table + 2 * entry),
                                                       load_interleaved(table + 2 * entry + kComplexLanes)));
  // Those are the sums of input * conj(gradient).
  p.lanes.for_each_weight(p.taps, false, [&](int64_t entry, int64_t index) {
    given.grad_weight[index] = {table[entry].re, -table[entry].im};
  });
}

}  // namespace

constexpr Path kDirect{cycles, forward, input_gradient, weight_gradient};

}  // namespace seaops::SEAOPS_ISA
