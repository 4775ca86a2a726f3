// How the planar convolution lays out its operands.
//
// A tile's sources are copied into planes, one for each channel and each phase of the strides. Its rows lie end to end,
// with their halos, so that a tap is one offset and the whole tile one run of pixels. Targets that fall in the halos
// are computed and dropped; for the weight's gradient, they are zeros.
#pragma once

#include <numeric>

#include "conv_paths.h"
#include "conv_walks.h"
#include "planes.h"

namespace seaops::SEAOPS_ISA::planar {

constexpr int kRun = 4 * kFloatLanes;     // a run's pixels are rounded up to this
constexpr int64_t kTileNumbers = 24'000;  // in a tile's planes, which stay in the L2 cache

// The sizes of a pass, and of its tiles. A tile of the input's gradient has that many targets in each walk.
struct Tiling {
  struct Side {
    int64_t count, halo, phases, walks, tiles = 1;

    Side(const ConvAxis& axis, bool backward)
        : count(backward ? ceil_div(axis.input, axis.stride) : axis.output),
          halo((axis.dilation * (axis.kernel - 1) + (backward ? axis.stride - 1 : 0)) / axis.stride),
          phases(backward ? 1 : std::min(axis.kernel, axis.stride / std::gcd(axis.stride, axis.dilation))),
          walks(backward ? std::min(axis.stride, axis.input) : 1) {}

    int64_t size() const { return ceil_div(count, tiles); }
    Range tile(int64_t index) const { return part_of({0, count}, tiles, index); }
  };

  int64_t batch, sources, targets;
  Side down, across;

  Tiling(const ConvShape& shape, Pass pass, int workers)
      : batch(shape.batch),
        sources(pass == Pass::kInputGradient ? shape.out_channels : shape.in_channels),
        targets(pass == Pass::kInputGradient ? shape.in_channels : shape.out_channels),
        down(shape.height, pass == Pass::kInputGradient),
        across(shape.width, pass == Pass::kInputGradient) {
    const int64_t most = pass == Pass::kWeightGradient ? 768 : 2048;  // the gradient is read often, from the L1 cache
    const int64_t share = ceil_div(batch * down.count * across.count, int64_t(workers));
    const int64_t pixels = std::max<int64_t>(256, std::min({kTileNumbers / (source_planes() + targets), most, share}));
    // A halo across is computed, and one down is only copied.
    const int64_t rows = std::clamp<int64_t>(4 * down.halo, 1, down.count);
    across.tiles = ceil_div(across.count, std::max({pixels / rows, 12 * across.halo, int64_t(kRun)}));
    down.tiles = ceil_div(down.count, std::max(pixels / across.size(), std::min(down.halo + 1, rows)));
  }

  int64_t source_planes() const { return sources * down.phases * across.phases; }
  int64_t pitch() const { return across.size() + across.halo; }
  int64_t tiles() const { return batch * down.tiles * across.tiles; }
  int64_t run(int64_t rows, int64_t columns) const { return round_up((rows - 1) * pitch() + columns, kRun); }
  int64_t plane() const { return staggered((down.size() + down.halo) * pitch() + kRun); }
  int64_t floats() const { return 2 * plane() * (source_planes() + targets); }

  struct Tile {
    int64_t image;
    Range rows, columns;
  };
  Tile operator[](int64_t index) const {
    return {index / across.tiles / down.tiles, down.tile(index / across.tiles % down.tiles),
            across.tile(index % across.tiles)};
  }
};

// An axis whose sources are parted by their place in the stride. Element i of a phase is source origin + i * stride.
struct PhasedAxis : Axis {
  struct Phase {
    int64_t origin, halo;
  };

  int64_t stride = walks[0].stride;
  std::vector<Phase> phases;

  explicit PhasedAxis(Axis axis) : Axis(std::move(axis)) {
    for (const Walk& walk : walks)
      for (const Walk::Tap& tap : walk.taps) {
        if (phase_of(tap) == int64_t(phases.size())) phases.push_back({tap.offset, 0});
        Phase& phase = phases[phase_of(tap)];
        const int64_t last = std::max(phase.origin + phase.halo * stride, tap.offset);
        phase.origin = std::min(phase.origin, tap.offset), phase.halo = (last - phase.origin) / stride;
      }
  }

  int64_t phase_of(const Walk::Tap& tap) const {
    const auto holds = [&](const Phase& phase) { return (tap.offset - phase.origin) % stride == 0; };
    return std::find_if(phases.begin(), phases.end(), holds) - phases.begin();
  }
  int64_t shift_of(const Walk::Tap& tap) const { return (tap.offset - phases[phase_of(tap)].origin) / stride; }

  // The elements that these targets read, less the padding.
  Range read_by(Range tile, const Phase& phase) const {
    const auto first_from = [&](int64_t source) {
      return ceil_div(std::max<int64_t>(0, source - phase.origin), stride);
    };
    return overlap({tile.begin, tile.end + phase.halo}, {first_from(0), first_from(sources)});
  }
};

// One product in each target's sum.
struct Term {
  int64_t source, weight;  // offsets into the planes, and from the target channel's first weight
};

struct Problem {
  const ConvShape& shape;
  bool backward;
  Tiling tiling;
  PhasedAxis height, width;
  int64_t target_step;                   // between the weights of two target channels
  std::vector<std::vector<Term>> terms;  // for each walk down and each walk across

  Problem(const ConvShape& shape, Pass pass, int workers)
      : shape(shape),
        backward(pass == Pass::kInputGradient),
        tiling(shape, pass, workers),
        height((backward ? Axis::backward : Axis::forward)(shape.height)),
        width((backward ? Axis::backward : Axis::forward)(shape.width)),
        target_step(backward ? 1 : filter_size()) {
    const int64_t source_step = backward ? filter_size() : 1, plane = tiling.plane(), pitch = tiling.pitch();
    for (const Walk& down : height.walks)
      for (const Walk& across : width.walks) {
        std::vector<Term>& own = terms.emplace_back();
        for (const Walk::Tap& y : down.taps)
          for (const Walk::Tap& x : across.taps)
            own.push_back({2 * plane * first_channel(height.phase_of(y), width.phase_of(x)) +
                               height.shift_of(y) * pitch + width.shift_of(x),
                           (y.index * shape.width.kernel + x.index) * shape.in_channels});
        const int64_t taps = own.size();
        own.resize(taps * tiling.sources);
        for (int64_t i = taps; i < taps * tiling.sources; ++i)
          own[i] = {own[i - taps].source + 2 * plane, own[i - taps].weight + source_step};
      }
  }

  int64_t filter_size() const { return shape.taps() * shape.in_channels; }
  int64_t group_weights() const { return shape.out_channels * filter_size(); }
  int64_t first_channel(int64_t down, int64_t across) const {
    return (down * width.phases.size() + across) * tiling.sources;
  }

  Planes source_planes(float* memory, float sign) const { return {memory, tiling.plane(), sign}; }
  Planes target_planes(float* memory, float sign) const {
    return {memory + 2 * tiling.plane() * tiling.source_planes(), tiling.plane(), sign};
  }

  void read_sources(const Planes& planes, const Complex* source, const Tiling::Tile& tile, int64_t group) const {
    const int64_t pitch = shape.groups * tiling.sources;
    std::fill_n(planes.data, planes.offset_of(tiling.source_planes()), 0.0f);
    for (const PhasedAxis::Phase& down : height.phases)
      for (const PhasedAxis::Phase& across : width.phases) {
        const Range rows = height.read_by(tile.rows, down), columns = width.read_by(tile.columns, across);
        const int64_t corner = planes.offset_of(first_channel(&down - &height.phases[0], &across - &width.phases[0]));
        for (int64_t row = rows.begin; row < rows.end && !columns.empty(); ++row) {
          const int64_t y = down.origin + row * height.stride, x = across.origin + columns.begin * width.stride;
          planes.at(corner + (row - tile.rows.begin) * tiling.pitch() + columns.begin - tile.columns.begin)
              .read(source + ((tile.image * height.sources + y) * width.sources + x) * pitch + group * tiling.sources,
                    width.stride * pitch, columns.size(), tiling.sources);
        }
      }
  }

  // Calls body(offset in the planes, index in the map, the map's pitch, pixels) for each row of targets.
  template <class Body>
  void for_each_row(const Tiling::Tile& tile, const Walk& down, const Walk& across, Body body) const {
    const Range rows = overlap(tile.rows, {0, down.count}), columns = overlap(tile.columns, {0, across.count});
    const int64_t pitch = shape.groups * tiling.targets;
    for (int64_t row = rows.begin; row < rows.end && !columns.empty(); ++row) {
      const int64_t y = down.first + row * down.step, x = across.first + columns.begin * across.step;
      body((row - rows.begin) * tiling.pitch(), ((tile.image * height.targets + y) * width.targets + x) * pitch,
           across.step * pitch, columns.size());
    }
  }
};

}  // namespace seaops::SEAOPS_ISA::planar
