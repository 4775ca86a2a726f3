// Convolutions of stride 1 with 2 to 8 taps a side, or a row of up to 16, as one matrix product over the channels for
// each Winograd point. The input's gradient is such a convolution too, with the weight flipped and conjugated.
#include "conv_paths.h"
#include "long_sums.h"
#include "winograd_tiles.h"

namespace seaops::SEAOPS_ISA {
namespace {

using winograd::kMaxValues, winograd::PackedPoints, winograd::Tiling, winograd::Window;

constexpr int64_t kLeastTiles = 48;             // multiplied for each transform of the weight, where there are as many
constexpr int64_t kMaxTransformed = 1'500'000;  // numbers in a worker's transformed input, which bounds its memory

double cycles_with(const Tiling& tiling, const ConvShape& shape, Pass pass) {
  constexpr double kTransformCycles = 24;  // for a vector at one point, most of them spent on the caches
  const double inputs = vectors_in(shape.in_channels), outputs = vectors_in(shape.out_channels), tiles = tiling.tiles();
  const double rows = std::max<int64_t>(4, shape.out_channels);  // fewer sums than that wait for each other
  const double products = pass == Pass::kWeightGradient ? rows * inputs : shape.in_channels * outputs;
  const double transforms = tiles * (inputs + outputs) + products * (1 + tiles / 96);
  return shape.groups * tiling.points() * (kProductCycles * tiles * products + kTransformCycles * transforms);
}

std::optional<Tiling> best_tiling(const ConvShape& shape, Pass pass) {
  // Two taps save so few products that only many channels repay the transforms.
  const int least_taps = std::min(shape.in_channels, shape.out_channels) >= 32 ? 2 : 3;
  const auto fits = [&](const ConvAxis& axis, winograd::Roots roots) {
    const bool holds_axis = axis.dilation == 1 && std::max(axis.input + axis.padding, axis.output) <= roots.count;
    if (axis.stride > 1 || (roots.cyclic && !holds_axis)) return false;
    return roots.count ? axis.kernel >= least_taps && axis.kernel <= roots.count : axis.kernel == 1;
  };
  std::optional<Tiling> best;
  for (const winograd::Roots down : winograd::kRootChoices)
    for (const winograd::Roots across : winograd::kRootChoices) {
      if (!fits(shape.height, down) || !fits(shape.width, across) || down.count + across.count == 0) continue;
      // The longest transform repays its cost only on a row of many taps.
      if (down.count > winograd::kMaxRoots) continue;
      if (across.count > winograd::kMaxRoots && (down.count || shape.width.kernel < 5)) continue;
      const Tiling tiling{shape.batch, {shape.height, down}, {shape.width, across}};
      const int64_t transformed = tiling.points() * shape.in_channels * std::min(tiling.tiles(), kLeastTiles);
      if (pass != Pass::kWeightGradient && transformed > kMaxTransformed) continue;
      if (!best || cycles_with(tiling, shape, pass) < cycles_with(*best, shape, pass)) best = tiling;
    }
  return best;
}

double cycles(const ConvShape& given, Pass pass) {
  const ConvShape shape = pass == Pass::kInputGradient ? transposed(given) : given;
  const std::optional<Tiling> tiling = best_tiling(shape, pass);
  return tiling ? cycles_with(*tiling, shape, pass) : INFINITY;
}

// A worker's left operand, right operand and product at each point.
struct Operands {
  int points;
  int64_t left_plane, left_stride, right_stride, product_stride;
  float *left = nullptr, *right = nullptr;
  Complex* products = nullptr;

  Operands(int points, int64_t left_size, int64_t right_size, int64_t product_size)
      : points(points),
        left_plane(staggered(left_size)),
        left_stride(3 * left_plane),
        right_stride(staggered(right_size)),
        product_stride(staggered(2 * product_size) / 2) {}

  int64_t floats() const { return points * (left_stride + right_stride + 2 * product_stride); }

  Operands in(float* memory) const {
    Operands placed = *this;
    placed.left = memory, placed.right = memory + points * left_stride;
    placed.products = reinterpret_cast<Complex*>(placed.right + points * right_stride);
    return placed;
  }

  PackedPoints left_at(int64_t offset) const { return {left + offset, left_stride, left_plane}; }
  PackedPoints right_at(const Right& layout, int64_t k, int64_t column) const {
    return {layout.at(k, column), right_stride, layout.plane};
  }

  // Multiplies at every point as `first_left` and `first_right` say for the first. A plane of the one is
  // `left_size` floats long.
  template <int kChunk>
  void multiply_all(Left<kChunk> first_left, int64_t left_size, Right first_right, int64_t rows, int64_t columns,
                    int64_t depth, int64_t pitch, bool accumulate) const {
    for (int point = 0; point < points; ++point, first_left.data += left_stride, first_right.data += right_stride) {
      Lookahead lookahead;
      for (int plane = 0; plane < 3 && point + 1 < points; ++plane)
        lookahead.add(first_left.data + left_stride + plane * left_plane, left_size * sizeof(float));
      if (point + 1 < points)
        lookahead.add(first_right.data + right_stride, Right::size(depth, columns) * sizeof(float));
      for_each_block({0, rows}, kTileRows, 1, [&](Range tile) {
        const Target target{products + point * product_stride + tile.begin * pitch, pitch};
        multiply(first_left.from_row(tile.begin), first_right, int(tile.size()), round_up(columns, kFloatLanes), depth,
                 target.accumulating(accumulate), lookahead);
      });
    }
  }
};

// Part of one group's weight (O, taps, I) as the right operands: a row for each input, a column for each output.
void pack_filters(const Tiling& tiling, const Complex* weight, int64_t in_channels, Range inputs, Range outputs,
                  const Operands& operands) {
  const int rows = int(tiling.height.kernel), columns = int(tiling.width.kernel), taps = rows * columns;
  const Right layout(operands.right, inputs.size());
  for_each_step<kFloatLanes>(outputs.size(), [&](int64_t column, int lanes) {
    for_each_step<kComplexLanes>(inputs.size(), [&](int64_t k, int count) {
      const Complex* from = weight + (outputs.begin + column) * taps * in_channels + inputs.begin + k;
      Split filters[kMaxValues][kComplexLanes];
      for (int tap = 0; tap < taps; ++tap)
        load_transposed(filters[tap], from + tap * in_channels, taps * in_channels, lanes, count);
      for (int i = 0; i < count; ++i) {
        for (int run = 2 * i * taps; run < 2 * (i + 1) * taps; ++run)
          prefetch(from + run * in_channels + kComplexLanes);
        evaluate(tiling, rows, columns, &filters[0][i], kComplexLanes, operands.right_at(layout, k + i, column));
      }
    });
  });
}

// The same for the input's gradient: a row for each output, a column for each input.
void pack_flipped_filters(const Tiling& tiling, const Complex* weight, int64_t in_channels, Range outputs, Range inputs,
                          const Operands& operands) {
  const int rows = int(tiling.height.kernel), columns = int(tiling.width.kernel), taps = rows * columns;
  const Right layout(operands.right, outputs.size());
  for_each_step<kFloatLanes>(inputs.size(), [&](int64_t column, int lanes) {
    for (int64_t k = 0; k < outputs.size(); ++k) {
      const Complex* from = weight + (outputs.begin + k) * taps * in_channels + inputs.begin + column;
      Split filter[kMaxValues];
      for (int tap = 0; tap < taps; ++tap) {
        prefetch_split(from + (2 * taps + tap) * in_channels);
        filter[taps - 1 - tap] = conjugate(load_split(from + tap * in_channels, lanes));
      }
      evaluate(tiling, rows, columns, filter, 1, operands.right_at(layout, k, column));
    }
  });
}

void convolve(const ConvShape& shape, Pass pass, const Complex* input, const Complex* weight, const Complex* bias,
              Complex* output, const Finisher* finish, int workers, const Context& context) {
  const Tiling tiling = *best_tiling(shape, pass);
  const int64_t points = tiling.points(), sources = shape.in_channels, targets = shape.out_channels;

  // A small transformed weight is kept while a few tiles at a time go by. A large one is made afresh, a block at a
  // time, for as many tiles as a core's share of the cache holds.
  const bool kept =
      sources <= kMaxDepth && points * Right::size(sources, targets) <= 1'000'000 && tiling.tiles() > kLeastTiles;
  const int64_t max_tiles = kept ? 24 : std::clamp<int64_t>(400'000 / (points * sources), kLeastTiles, 4 * kLeastTiles);
  const int64_t max_columns = kept ? round_up(targets, kPanelColumns) : 32, max_depth = kept ? kMaxDepth : 64;
  const Grid grid(shape.groups, tiling.tiles(), 1, max_tiles, targets, targets, workers);
  const int64_t block = grid.max_rows();
  const Operands sizes(points, block * round_up(sources, kFloatLanes),
                       Right::size(std::min(sources, max_depth), max_columns), block * max_columns);
  const PerWorker<float> memory(context, workers, sizes.floats());
  Tasks tasks(grid.size(), workers, !(finish && finish->keeps_sums()));

  in_parallel(workers, [&](int worker) {
    const Operands operands = sizes.in(memory[worker]);
    int64_t kept_channel = -1;
    tasks.for_each(worker, [&](int64_t number) {
      const Grid::Task task = grid[number];
      const Complex* const group_input = input + task.copy * sources;
      const Complex* const group_weight = weight + task.copy * targets * shape.taps() * sources;
      tiling.for_each_input(task.rows, group_input, shape.groups * sources, sources,
                            [&](int64_t row, const Window& window, int64_t k, int lanes) {
                              decompose(tiling, group_input + k, window, lanes, false,
                                        operands.left_at(k * block + row * kFloatLanes));
                            });

      for_each_block(task.columns, max_columns, kPanelColumns, [&](Range columns) {
        const Range channels = columns.moved(task.copy * targets);
        const bool packed = kept && std::exchange(kept_channel, channels.begin) == channels.begin;
        for_each_block({0, sources}, max_depth, kFloatLanes, [&](Range depth) {
          if (!packed && pass == Pass::kForward) pack_filters(tiling, group_weight, sources, depth, columns, operands);
          if (!packed && pass != Pass::kForward)
            pack_flipped_filters(tiling, group_weight, targets, depth, columns, operands);
          const Left<kFloatLanes> left{operands.left + depth.begin * block, operands.left_plane, block * kFloatLanes};
          operands.multiply_all(left, depth.size() * block, Right(operands.right, depth.size()), task.rows.size(),
                                columns.size(), depth.size(), max_columns, depth.begin > 0);
        });

        const auto store = [&](int64_t row, const Window& window, int64_t column, int lanes) {
          const int64_t channel = channels.begin + column;
          collect_into(tiling, operands.products + row * max_columns + column, operands.product_stride,
                       bias ? bias + channel : nullptr, output + channel, window, lanes);
          if (!finish || channel + lanes < channels.end || window.x.empty()) return;
          for (int64_t y = 0; y < window.y.end; ++y)
            (*finish)(worker, {window.at(y, 0), window.step, window.x.end, channels});
        };
        tiling.for_each_output(task.rows, output + channels.begin, shape.groups * targets, channels.size(), store);
      });
    });
  });
}

void forward(const ConvForward& p, const Finisher& finish, int workers, const Context& context) {
  convolve(p.shape, Pass::kForward, p.input, p.weight, p.bias, p.output, &finish, workers, context);
}

void input_gradient(const ConvBackward& p, int workers, const Context& context) {
  convolve(transposed(p.shape), Pass::kInputGradient, p.grad_output, p.weight, nullptr, p.grad_input, nullptr, workers,
           context);
}

// From the products of some outputs and a panel of inputs to their filters' gradients at `corner`.
void store_filters(const Tiling& tiling, const Operands& operands, int64_t outputs, int inputs, int64_t in_channels,
                   bool accumulate, Complex* corner) {
  const int rows = int(tiling.height.kernel), columns = int(tiling.width.kernel), taps = rows * columns;
  for (int64_t output = 0; output < outputs; ++output)
    for_each_step<kFloatLanes>(inputs, [&](int64_t input, int lanes) SEAOPS_INLINE_LAMBDA {
      Complex* to = corner + output * taps * in_channels + input;
      for (int tap = 0; tap < taps; ++tap) prefetch_split(to + (taps + tap) * in_channels);
      Split filter[kMaxValues];
      collect(tiling, rows, columns, operands.products + output * kPanelColumns + input, operands.product_stride,
              filter);
      for (int tap = 0; tap < taps; ++tap, to += in_channels)
        store_joined(to, filter[tap], lanes, accumulate ? to : nullptr);
    });
}

void weight_gradient(const ConvBackward& p, int workers, const Context& context) {
  constexpr int64_t kOutputs = 48;  // whole vectors and whole tiles on every instruction set
  constexpr int64_t kMaxInputs = 128, kMaxTiles = 64;
  const ConvShape& shape = p.shape;
  const Tiling tiling = *best_tiling(shape, Pass::kWeightGradient);
  const PartialGradients gradients(p, tiling.tiles(), workers, context);
  const Grid grid(gradients.parts() * shape.groups, shape.out_channels, kFloatLanes, shape.out_channels,
                  shape.in_channels, kMaxInputs, workers);
  // With few channels the transforms take most of the time, and short blocks keep what they write in the L2 cache.
  const int64_t rows = std::min(kOutputs, round_up(shape.out_channels, kFloatLanes));
  const int64_t max_tiles = std::min(ceil_div(tiling.tiles(), gradients.parts()),
                                     shape.in_channels + shape.out_channels <= 32 ? kMaxTiles / 3 : kMaxTiles);
  const Operands sizes(tiling.points(), max_tiles * rows,
                       Right::size(max_tiles, std::min(shape.in_channels, kMaxInputs)), kOutputs * kPanelColumns);
  const PerWorker<float> memory(context, workers, sizes.floats());
  const int64_t task_size = grid.max_rows() * shape.taps() * std::min(shape.in_channels, kMaxInputs);
  const int64_t blocks = ceil_div(tiling.tiles(), gradients.parts() * max_tiles);
  const PerWorker<double> room(context, workers, LongSums::room(task_size, blocks));
  Tasks tasks(grid.size(), workers, true);

  in_parallel(workers, [&](int worker) {
    const Operands operands = sizes.in(memory[worker]);
    tasks.for_each(worker, [&](int64_t number) {
      const Grid::Task task = grid[number];
      const int64_t part = task.copy / shape.groups, group = task.copy % shape.groups;
      const Complex* const input = p.input + group * shape.in_channels + task.columns.begin;
      const Range channels = task.rows.moved(group * shape.out_channels);
      const auto result_of = [&](Range outputs) {
        return gradients[part] + outputs.begin * shape.taps() * shape.in_channels + task.columns.begin;
      };
      LongSums sums(result_of(channels), channels.size() * shape.taps(), task.columns.size(), shape.in_channels,
                    room[worker]);
      for_each_block(gradients.share(part), max_tiles, 1, [&](Range tiles) {
        const bool accumulate = sums.continues();
        const Right right(operands.right, tiles.size());
        tiling.for_each_input(tiles, input, shape.groups * shape.in_channels, task.columns.size(),
                              [&](int64_t k, const Window& window, int64_t column, int lanes) {
                                decompose(tiling, input + column, window, lanes, true,
                                          operands.right_at(right, k, column));
                              });

        for_each_block(channels, kOutputs, kFloatLanes, [&](Range outputs) {
          const Complex* const grad = p.grad_output + outputs.begin;
          tiling.for_each_output(tiles, grad, shape.groups * shape.out_channels, outputs.size(),
                                 [&](int64_t k, const Window& window, int64_t row, int lanes) {
                                   evaluate_from(tiling, grad + row, window, lanes, operands.left_at(k * rows + row));
                                 });
          for_each_step<kPanelColumns>(task.columns.size(), [&](int64_t first, int inputs) {
            operands.multiply_all(Left<1>{operands.left, operands.left_plane, rows}, tiles.size() * rows,
                                  right.from(0, first), outputs.size(), inputs, tiles.size(), kPanelColumns, false);
            store_filters(tiling, operands, outputs.size(), inputs, shape.in_channels, accumulate,
                          result_of(outputs) + first);
          });
        });
      });
      sums.finish();
    });
  });
  gradients.add_up(workers);
}

}  // namespace

constexpr Path kWinograd{cycles, forward, input_gradient, weight_gradient};

}  // namespace seaops::SEAOPS_ISA
