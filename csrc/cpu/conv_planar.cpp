// Convolutions with too few channels on one side to fill a vector, summed directly with vectors of pixels.
#include "planar_tiles.h"

namespace seaops::SEAOPS_ISA {
namespace {

using planar::Problem, planar::Term, planar::Tiling;

constexpr int kMaxTargets = kRegisters / 8;     // channels whose sums are in registers together
constexpr int64_t kMaxTileNumbers = 1'000'000;  // in a tile's planes, with their halos and padding
constexpr int64_t kMaxWeights = 250'000;        // of a weight whose gradient each worker sums in a copy of its own
constexpr int64_t kMaxPhases = 64;              // of a stride: planning searches them for each tap
constexpr int64_t kBlockTerms = 128;            // in one running sum

// Calls body(first, width), with the width as a type, on blocks of `count` channels.
template <int kWidth = kMaxTargets, class Body>
SEAOPS_INLINE void for_each_width(int64_t first, int64_t count, Body body) {
  for (; first + kWidth <= count; first += kWidth) body(first, std::integral_constant<int, kWidth>());
  if constexpr (kWidth > 1) for_each_width<kWidth - 1>(first, count, body);
}

// How many vectors of sources go with this many channels, so that eight sums or more are under way.
constexpr int partners_of(int channels) { return channels == 1 ? 4 : 2; }

SEAOPS_INLINE void add_product(Split& sum, Split a, Split b) {
  sum.re = subtract_product(a.im, b.im, multiply_add(a.re, b.re, sum.re));
  sum.im = multiply_add(a.im, b.re, multiply_add(a.re, b.im, sum.im));
}

// Adds some terms to a run of kTargets channels.
template <int kTargets>
__attribute__((noinline)) void add_terms(const Planes sources, const Planes targets, int64_t run, const Term* terms,
                                         int64_t count, const Complex* weight, int64_t target_step) {
  constexpr int kVectors = partners_of(kTargets);
  for (int64_t pixel = 0; pixel < run; pixel += kVectors * kFloatLanes) {
    Split sums[kTargets][kVectors] = {};
    for (const Term* term = terms; term < terms + count; ++term) {
      Split values[kVectors];
      SEAOPS_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        values[v] = sources.get(term->source + pixel + v * kFloatLanes);
        keep_in_register(values[v].re), keep_in_register(values[v].im);
      }
      SEAOPS_UNROLL
      for (int t = 0; t < kTargets; ++t) {
        const Complex& factor = weight[term->weight + t * target_step];
        SEAOPS_UNROLL
        for (int v = 0; v < kVectors; ++v) add_product(sums[t][v], {splat(factor.re), splat(factor.im)}, values[v]);
      }
    }
    SEAOPS_UNROLL
    for (int i = 0; i < kTargets * kVectors; ++i) {
      const int64_t at = targets.offset_of(i / kVectors) + pixel + i % kVectors * kFloatLanes;
      targets.set(at, targets.get(at) + sums[i / kVectors][i % kVectors]);
    }
  }
}

void convolve(const ConvShape& shape, Pass pass, const Complex* source, const Complex* weight, const Complex* bias,
              Complex* target, const Finisher* finish, int workers, const Context& context) {
  const float sign = pass == Pass::kInputGradient ? -1 : 1;  // g conj(w) is the conjugate of conj(g) w
  const Problem p(shape, pass, workers);
  const int64_t channels = p.tiling.targets;
  const PerWorker<float> memory(context, workers, p.tiling.floats());
  Tasks tasks(p.tiling.tiles(), workers, !(finish && finish->keeps_sums()));

  in_parallel(workers, [&](int worker) {
    const Planes sources = p.source_planes(memory[worker], sign), targets = p.target_planes(memory[worker], sign);
    tasks.for_each(worker, [&](int64_t number) {
      const Tiling::Tile tile = p.tiling[number];
      const int64_t run = p.tiling.run(tile.rows.size(), tile.columns.size());
      for (int64_t group = 0; group < shape.groups; ++group) {
        p.read_sources(sources, source, tile, group);
        const std::vector<Term>* terms = p.terms.data();
        for (const Walk& down : p.height.walks)
          for (const Walk& across : p.width.walks) {
            for (int64_t channel = 0; channel < channels; ++channel) {
              const Complex start = bias ? bias[group * channels + channel] : Complex{};
              for (int64_t pixel = 0; pixel < run; pixel += kFloatLanes)
                targets.set(targets.offset_of(channel) + pixel, {splat(start.re), splat(start.im)});
            }
            for_each_block({0, int64_t(terms->size())}, kBlockTerms, 1, [&](Range block) {
              for_each_width(0, channels, [&](int64_t first, auto width) {
                add_terms<width()>(sources, targets.at(targets.offset_of(first)), run, terms->data() + block.begin,
                                   block.size(), weight + group * p.group_weights() + first * p.target_step,
                                   p.target_step);
              });
            });
            ++terms;
            p.for_each_row(tile, down, across, [&](int64_t offset, int64_t index, int64_t pitch, int64_t pixels) {
              targets.at(offset).write(target + index + group * channels, pitch, pixels, channels);
              if (finish && group + 1 == shape.groups) (*finish)(worker, {index, pitch, pixels, {0, pitch}});
            });
          }
      }
    });
  });
}

// Adds to `totals`, which are laid out as the weight, the sums over a run of each term times each of kTargets channels.
template <int kTargets>
__attribute__((noinline)) void correlate(const Planes sources, const Planes targets, int64_t run,
                                         const std::vector<Term>& terms, double* totals, int64_t target_step) {
  constexpr int kTerms = partners_of(kTargets);
  for (size_t first = 0; first < terms.size(); first += kTerms) {
    const auto term = [&](int i) { return terms[std::min(first + i, terms.size() - 1)]; };
    Planes shifted[kTerms];
    SEAOPS_UNROLL
    for (int i = 0; i < kTerms; ++i) shifted[i] = sources.at(term(i).source);
    Split sums[kTerms][kTargets] = {};
    for (int64_t pixel = 0; pixel < run; pixel += kFloatLanes) {
      Split values[kTerms];
      SEAOPS_UNROLL
      for (int i = 0; i < kTerms; ++i) {
        values[i] = shifted[i].get(pixel);
        keep_in_register(values[i].re), keep_in_register(values[i].im);
      }
      SEAOPS_UNROLL
      for (int t = 0; t < kTargets; ++t) {
        Split gradient = targets.get(targets.offset_of(t) + pixel);
        keep_in_register(gradient.re), keep_in_register(gradient.im);
        SEAOPS_UNROLL
        for (int i = 0; i < kTerms; ++i) add_product(sums[i][t], gradient, values[i]);
      }
    }
    Floats parts[2 * kTerms * kTargets];
    SEAOPS_UNROLL
    for (int i = 0; i < kTerms * kTargets; ++i)
      parts[2 * i] = sums[i / kTargets][i % kTargets].re, parts[2 * i + 1] = sums[i / kTargets][i % kTargets].im;
    sum_each(parts);
    SEAOPS_UNROLL
    for (int i = 0; i < 2 * kTerms * kTargets; ++i)
      if (const int t = i / 2 % kTargets, own = i / 2 / kTargets; first + own < terms.size())
        totals[2 * (term(own).weight + t * target_step) + i % 2] += parts[i / kFloatLanes][i % kFloatLanes];
  }
}

void weight_gradient(const ConvBackward& given, int workers, const Context& context) {
  const ConvShape& shape = given.shape;
  const Problem p(shape, Pass::kWeightGradient, workers);
  const int64_t channels = shape.out_channels, size = 2 * shape.weight_size();
  const PerWorker<float> memory(context, workers, p.tiling.floats());
  const PerWorker<double> totals(context, workers, size);
  Tasks tasks(p.tiling.tiles(), workers, false);

  in_parallel(workers, [&](int worker) {
    const Planes sources = p.source_planes(memory[worker], -1), targets = p.target_planes(memory[worker], 1);
    std::fill_n(totals[worker], size, 0.0);
    tasks.for_each(worker, [&](int64_t number) {
      const Tiling::Tile tile = p.tiling[number];
      const int64_t run = p.tiling.run(tile.rows.size(), tile.columns.size());
      for (int64_t group = 0; group < shape.groups; ++group) {
        p.read_sources(sources, given.input, tile, group);
        std::fill_n(targets.data, targets.offset_of(channels), 0.0f);
        p.for_each_row(tile, p.height.walks[0], p.width.walks[0],
                       [&](int64_t offset, int64_t index, int64_t pitch, int64_t pixels) {
                         targets.at(offset).read(given.grad_output + index + group * channels, pitch, pixels, channels);
                       });
        for_each_width(0, channels, [&](int64_t first, auto width) {
          correlate<width()>(sources, targets.at(targets.offset_of(first)), run, p.terms[0],
                             totals[worker] + 2 * (group * p.group_weights() + first * p.target_step), p.target_step);
        });
      }
    });
  });
  for (int worker = 1; worker < workers; ++worker)
    for (int64_t i = 0; i < size; ++i) totals[0][i] += totals[worker][i];
  // The zeros in the halos' place do not cancel a NaN or an infinity, which so reaches taps that never meet it.
  if (std::any_of(totals[0], totals[0] + size, [](double total) { return std::isnan(total); }))
    return kPatchGemm.weight_gradient(given, workers, context);
  std::copy_n(totals[0], size, &given.grad_weight->re);
}

double cycles(const ConvShape& shape, Pass pass) {
  const Tiling tiling(shape, pass, 1);
  const Tiling::Side &down = tiling.down, &across = tiling.across;
  const double rows = down.size() + down.halo, walks = double(down.walks) * across.walks;
  const double planes = tiling.source_planes() + walks * tiling.targets, numbers = rows * tiling.pitch() * planes;
  if (numbers + planes * staggered(planar::kRun) > kMaxTileNumbers ||
      std::max({down.phases, across.phases, down.walks, across.walks}) > kMaxPhases ||
      (pass == Pass::kWeightGradient && shape.weight_size() > kMaxWeights))
    return INFINITY;
  const auto transposes = [&](int64_t channels, int64_t step, int64_t pixels) {
    const bool halved = Planes::is_halved(shape.groups * channels * step);
    return halved ? 0.0 : round_up(pixels, kFloatLanes) * ceil_div<int64_t>(channels, kComplexLanes);
  };
  const double transposed =
      rows * down.phases * across.phases * transposes(tiling.sources, across.phases, tiling.pitch()) +
      walks * down.size() * transposes(tiling.targets, across.walks, across.size());
  const double steps = tiling.run(down.size(), across.size()) / kFloatLanes + (pass == Pass::kWeightGradient);
  const double products = steps * shape.taps() * tiling.sources * tiling.targets;  // of four FMAs each
  const double transposing = shape.groups > 1 ? 5 : 3.2;  // a group's channels are scattered over the map
  return shape.groups * tiling.tiles() *
         (2.5 * products + transposing * transposed + 6 * numbers / kFloatLanes + 12 * planes);
}

void forward(const ConvForward& p, const Finisher& finish, int workers, const Context& context) {
  convolve(p.shape, Pass::kForward, p.input, p.weight, p.bias, p.output, &finish, workers, context);
}

void input_gradient(const ConvBackward& p, int workers, const Context& context) {
  convolve(p.shape, Pass::kInputGradient, p.grad_output, p.weight, nullptr, p.grad_input, nullptr, workers, context);
}

}  // namespace

constexpr Path kPlanar{cycles, forward, input_gradient, weight_gradient};

}  // namespace seaops::SEAOPS_ISA
