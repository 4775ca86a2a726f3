// Depthwise and other thin convolutions, summed directly: their groups are too narrow to fill a matrix product.
#include "conv_paths.h"
#include "conv_walks.h"
#include "group_lanes.h"
#include "long_sums.h"

namespace seaops::SEAOPS_ISA {
namespace {

constexpr int kBlockPixels = kRegisters == 32 ? 8 : 4;
constexpr int kSourcesTogether = std::min(4, kComplexLanes);  // in the weight's gradient

// load_interleaved without its branch: here `count` is no constant, but stays the same through the inner loops.
SEAOPS_INLINE Floats load_some(const Complex* from, int count) {
  return load_first(reinterpret_cast<const float*>(from), 2 * count);
}

constexpr Complex kPadding[kComplexLanes] = {};

// One number in every pair of lanes.
SEAOPS_INLINE Floats repeat(const Complex* from) {
  using Pairs = std::int64_t __attribute__((vector_size(kVectorBytes)));
  return Floats(Pairs{} + load_as<std::int64_t>(from));
}

// From the sums of a * b and of a * swap(b), lane by lane, to the sum of a * conj(b).
SEAOPS_INLINE Floats conjugate_product(Floats straight, Floats crossed) {
  return shuffle(straight + swap_pairs(straight), crossed - swap_pairs(crossed),
                 [](int i) { return i + i % 2 * kFloatLanes; });
}

// The sums go across pixels for one vector of channels after another, an order that hardware prefetching does not
// follow. So each of their `steps` fetches its share of the memory that comes next.
class Preloader {
 public:
  Preloader(const Complex* start, int64_t size, int64_t steps) : next_(start), lines_(ceil_div(size, steps * kLine)) {}

  SEAOPS_INLINE void step() {
    for (int64_t line = 0; line < lines_; ++line, next_ += kLine) prefetch(next_);
  }

 private:
  static constexpr int64_t kLine = 64 / sizeof(Complex);
  const Complex* next_;
  int64_t lines_;
};

struct Problem {
  GroupLanes lanes;
  Axis height, width;
  int64_t kernel_width, taps;
  const Complex *source, *table, *bias;  // the table holds the conjugates of the factors
  Complex* target;
};

// Targets `range` of the walk `across`, in target row y of one image.
void sum_row(const Problem& p, int64_t image, int64_t y, const Walk& across, Range range) {
  const GroupLanes lanes = p.lanes;
  const Walk& down = p.height.walks[y % p.height.walks.size()];
  const int64_t source_pitch = lanes.groups * lanes.sources, target_pitch = lanes.groups * lanes.targets;
  const int64_t top = y / down.step * down.stride, stride = across.stride, width = p.width.sources;
  const Indices first_sources = lanes.first_sources();
  Complex* const target_row =
      p.target + ((image * p.height.targets + y) * p.width.targets + across.first) * target_pitch;

  const int64_t newest_row = image * p.height.sources + std::min(top + down.reach, p.height.sources - 1),
                second_block = range.begin + kBlockPixels;
  const Complex* const newest = p.source + (newest_row * width + second_block * stride) * source_pitch;
  const int64_t block_sources = stride <= 2 ? kBlockPixels * stride * source_pitch : 0;
  Preloader next_sources(newest, block_sources, lanes.vectors);
  Preloader row_above(newest - width * source_pitch, down.stride > 1 ? block_sources : 0, lanes.vectors);
  Preloader next_targets(target_row + second_block * across.step * target_pitch, kBlockPixels * target_pitch,
                         lanes.vectors);

  for (int64_t x = range.begin; x < range.end; x += kBlockPixels)
    lanes.for_each_vector([&](int64_t vector, Range sources, Range targets) SEAOPS_INLINE_LAMBDA {
      next_sources.step(), row_above.step(), next_targets.step();
      Floats straight[kBlockPixels] = {}, crossed[kBlockPixels] = {};
      for (const Walk::Tap& row_tap : down.taps) {
        const int64_t source_y = top + row_tap.offset;
        if (source_y < 0 || source_y >= p.height.sources) continue;
        const Complex* source_row =
            p.source + (image * p.height.sources + source_y) * width * source_pitch + sources.begin;
        const Complex* table_row =
            p.table + (vector * p.taps + row_tap.index * p.kernel_width) * lanes.sources * kComplexLanes;
        for (int64_t first = 0; first < lanes.sources; first += kComplexLanes) {
          const int loaded = int(std::min<int64_t>(kComplexLanes, sources.size() - first));
          const int64_t steps = std::min<int64_t>(kComplexLanes, lanes.sources - first);
          for (const Walk::Tap& tap : across.taps) {
            const int64_t left = x * stride + tap.offset;
            const Complex* from = source_row + first + left * source_pitch;
            const Complex* weights = table_row + (tap.index * lanes.sources + first) * kComplexLanes;
            const auto add = [&](auto value_of) SEAOPS_INLINE_LAMBDA {
              for (int step = 0; step < steps; ++step) {
                const Floats weight = load_interleaved(weights + step * kComplexLanes), swapped = swap_pairs(weight);
                SEAOPS_UNROLL
                for (int i = 0; i < kBlockPixels; ++i) {
                  const Floats value = value_of(i, step);
                  straight[i] = multiply_add(value, weight, straight[i]);
                  crossed[i] = multiply_add(value, swapped, crossed[i]);
                }
              }
            };
            const bool inside = left >= 0 && left + (kBlockPixels - 1) * stride < width;
            const Complex* pixels[kBlockPixels];
            SEAOPS_UNROLL
            for (int i = 0; i < kBlockPixels; ++i) pixels[i] = from + i * stride * source_pitch;
            if (!inside) {
              SEAOPS_UNROLL
              for (int i = 0; i < kBlockPixels; ++i)
                if (!Range{0, width}.contains(left + i * stride)) pixels[i] = kPadding;
            }
            if (lanes.groups_per_vector == 1) {
              add([&](int i, int step) SEAOPS_INLINE_LAMBDA { return repeat(pixels[i] + step); });
              continue;
            }
            Floats values[kBlockPixels];
            SEAOPS_UNROLL
            for (int i = 0; i < kBlockPixels; ++i) values[i] = load_some(pixels[i], loaded);
            add([&](int i, int step) SEAOPS_INLINE_LAMBDA { return permute(values[i], first_sources + 2 * step); });
          }
        }
      }
      const int count = int(targets.size());
      const Floats bias = p.bias ? load_interleaved(p.bias + targets.begin, count) : Floats{};
      SEAOPS_UNROLL
      for (int i = 0; i < kBlockPixels; ++i)
        if (x + i < range.end)
          store_interleaved(target_row + (x + i) * across.step * target_pitch + targets.begin,
                            conjugate_product(straight[i], crossed[i]) + bias, count);
    });
}

void convolve(const ConvShape& shape, const Complex* source, const Complex* weight, bool backward, const Complex* bias,
              Complex* target, const Finisher* finish, int workers, const Context& context) {
  const GroupLanes lanes(shape.groups, backward ? shape.out_channels : shape.in_channels,
                         backward ? shape.in_channels : shape.out_channels);
  Complex* const table = context.scratch<Complex>(lanes.table_size(shape.taps()));
  fill_with_zeros(table, lanes.table_size(shape.taps()));
  lanes.for_each_weight(shape.taps(), backward, [&](int64_t entry, int64_t index) {
    table[entry] = {weight[index].re, backward ? weight[index].im : -weight[index].im};
  });
  const auto axis = backward ? Axis::backward : Axis::forward;
  const Problem problem{
      lanes, axis(shape.height), axis(shape.width), shape.width.kernel, shape.taps(), source, table, bias, target};

  const int64_t height = problem.height.targets, width = problem.width.targets, pitch = lanes.groups * lanes.targets;
  const int64_t segments = ceil_div<int64_t>(problem.width.walks[0].count, 128);
  in_parallel(workers, [&](int worker) {
    const Range tasks = part_of({0, shape.batch * height * segments}, workers, worker);
    for (int64_t task = tasks.begin; task < tasks.end; ++task)
      for (const Walk& across : problem.width.walks) {
        const int64_t row = task / segments;
        const Range range = part_of({0, across.count}, segments, task % segments, kBlockPixels);
        sum_row(problem, row / height, row % height, across, range);
        if (finish) (*finish)(worker, {(row * width + range.begin) * pitch, pitch, range.size(), {0, pitch}});
      }
  });
}

// Adds to `table` the weight's gradient from the outputs (ys, xs) of one image.
void correlate(const ConvBackward& p, const GroupLanes lanes, int64_t image, Range ys, Range xs, Complex* table) {
  const ConvAxis height = p.shape.height, width = p.shape.width;
  const int64_t source_pitch = lanes.groups * lanes.sources, target_pitch = lanes.groups * lanes.targets;
  const int64_t source_step = width.stride * source_pitch, taps = p.shape.taps();
  const Indices first_sources = lanes.first_sources();
  const int64_t pixels = ys.size() * xs.size(),
                last_row = std::min(height.input - 1,
                                    (ys.end - 1) * height.stride +
                                        std::max<int64_t>(0, height.dilation * (height.kernel - 1) - height.padding));
  Preloader next_sources(
      p.input + ((image * height.input + last_row) * width.input + xs.end * width.stride) * source_pitch,
      pixels * std::min<int64_t>(4, height.stride * width.stride) * source_pitch, taps * lanes.vectors);
  Preloader next_targets(p.grad_output + ((image * height.output + ys.end - 1) * width.output + xs.end) * target_pitch,
                         pixels * target_pitch, taps * lanes.vectors);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t tap_y = tap / width.kernel, tap_x = tap % width.kernel;
    const Range rows = overlap(ys, reached_by(height, tap_y)), columns = overlap(xs, reached_by(width, tap_x));
    if (rows.empty() || columns.empty()) continue;
    const int64_t top = rows.begin * height.stride + tap_y * height.dilation - height.padding;
    const int64_t left = columns.begin * width.stride + tap_x * width.dilation - width.padding;
    const Complex* input = p.input + ((image * height.input + top) * width.input + left) * source_pitch;
    const Complex* gradient =
        p.grad_output + ((image * height.output + rows.begin) * width.output + columns.begin) * target_pitch;

    lanes.for_each_vector([&](int64_t vector, Range sources, Range targets) SEAOPS_INLINE_LAMBDA {
      next_sources.step(), next_targets.step();
      // Several sources at a time, or else several pixels, keep enough independent sums going.
      const auto sum = [&](int64_t source, auto together) SEAOPS_INLINE_LAMBDA {
        constexpr int kSources = together(), kPixels = 4 / kSources;
        const int64_t first = source / kComplexLanes * kComplexLanes;
        const int loaded = int(std::min<int64_t>(kComplexLanes, sources.size() - first));
        const Indices indices = first_sources + 2 * int(source - first);
        Floats straight[kPixels][kSources] = {}, crossed[kPixels][kSources] = {};
        for (int64_t y = 0; y < rows.size(); ++y) {
          const Complex* from = input + y * height.stride * width.input * source_pitch + sources.begin + first;
          const Complex* grad = gradient + y * width.output * target_pitch + targets.begin;
          const auto add = [&](int i) SEAOPS_INLINE_LAMBDA {
            const Floats values = load_some(from, loaded);
            const Floats g = load_some(grad, int(targets.size())), swapped = swap_pairs(g);
            from += source_step, grad += target_pitch;
            SEAOPS_UNROLL
            for (int j = 0; j < kSources; ++j) {
              const Floats value = permute(values, indices + 2 * j);
              straight[i][j] = multiply_add(value, g, straight[i][j]);
              crossed[i][j] = multiply_add(value, swapped, crossed[i][j]);
            }
          };
          for_each_step<kPixels>(columns.size(), [&](int64_t, int pixels) SEAOPS_INLINE_LAMBDA {
            SEAOPS_UNROLL
            for (int i = 0; i < kPixels; ++i)
              if (i < pixels) add(i);
          });
        }
        SEAOPS_UNROLL
        for (int j = 0; j < kSources; ++j) {
          SEAOPS_UNROLL
          for (int i = 1; i < kPixels; ++i) straight[0][j] += straight[i][j], crossed[0][j] += crossed[i][j];
          Complex* entry = table + ((vector * taps + tap) * lanes.sources + source + j) * kComplexLanes;
          store_interleaved(entry, load_interleaved(entry) + conjugate_product(straight[0][j], crossed[0][j]));
        }
      };
      int64_t source = 0;
      for (; source + kSourcesTogether <= lanes.sources; source += kSourcesTogether)
        sum(source, std::integral_constant<int, kSourcesTogether>());
      for (; source < lanes.sources; ++source) sum(source, std::integral_constant<int, 1>());
    });
  }
}

double cycles(const ConvShape& shape, Pass pass) {
  const bool backward = pass == Pass::kInputGradient;
  const GroupLanes lanes(shape.groups, backward ? shape.out_channels : shape.in_channels,
                         backward ? shape.in_channels : shape.out_channels);
  const int64_t unit = pass == Pass::kWeightGradient ? 1 : kBlockPixels;
  const double pixels = shape.batch * shape.height.output * round_up(shape.width.output, unit);
  const double step = lanes.sources > 4 * kComplexLanes ? 2 : 1.3;  // long pixels are slow to stream side by side
  const double stores = backward ? shape.height.stride * shape.width.stride : 1;
  const double pixel = shape.taps() * (step * lanes.sources + 0.8) + 4 * stores;
  return lanes.vectors * (pixels * pixel + 3 * kComplexLanes * shape.taps() * lanes.sources);
}

void forward(const ConvForward& p, const Finisher& finish, int workers, const Context& context) {
  convolve(p.shape, p.input, p.weight, false, p.bias, p.output, &finish, workers, context);
}

void input_gradient(const ConvBackward& p, int workers, const Context& context) {
  convolve(p.shape, p.grad_output, p.weight, true, nullptr, p.grad_input, nullptr, workers, context);
}

void weight_gradient(const ConvBackward& p, int workers, const Context& context) {
  const ConvShape& shape = p.shape;
  const GroupLanes lanes(shape.groups, shape.in_channels, shape.out_channels);
  const int64_t size = lanes.table_size(shape.taps()), height = shape.height.output, width = shape.width.output;
  const PerWorker<Complex> tables(context, workers, size);
  // A block stays in the L1 cache, and gives none of its sums in registers more than 256 terms.
  const int64_t pixels = std::clamp<int64_t>(4096 / (shape.groups * std::max(shape.in_channels, shape.out_channels)),
                                             64, lanes.sources < kSourcesTogether && width >= 4 ? 512 : 256);
  const int64_t segments = ceil_div(width, pixels), bands = ceil_div(height, std::max<int64_t>(1, pixels / width));
  const int64_t blocks = shape.batch * bands * segments;
  const PerWorker<double> room(context, workers, LongSums::room(size, ceil_div<int64_t>(blocks, workers)));
  in_parallel(workers, [&](int worker) {
    fill_with_zeros(tables[worker], size);
    LongSums sums(tables[worker], 1, size, size, room[worker]);
    const Range tasks = part_of({0, blocks}, workers, worker);
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      if (!sums.continues()) fill_with_zeros(tables[worker], size);
      correlate(p, lanes, task / segments / bands, part_of({0, height}, bands, task / segments % bands),
                part_of({0, width}, segments, task % segments), tables[worker]);
    }
    sums.finish();
  });
  for (int worker = 1; worker < workers; ++worker) add_to(tables[0], tables[worker], size);
  // The tables hold the sums of input * conj(gradient).
  lanes.for_each_weight(shape.taps(), false, [&](int64_t entry, int64_t index) {
    p.grad_weight[index] = {tables[0][entry].re, -tables[0][entry].im};
  });
}

}  // namespace

constexpr Path kDirect{cycles, forward, input_gradient, weight_gradient};

}  // namespace seaops::SEAOPS_ISA
