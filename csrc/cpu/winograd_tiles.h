// A map cut into Winograd tiles, and the passage of a vector of channels between a tile and the points.
#pragma once

#include "conv.h"
#include "gemm.h"
#include "winograd_transforms.h"

namespace seaops::SEAOPS_ISA::winograd {

constexpr int kMaxValues = (kMaxRoots + 1) * (kMaxRoots + 1);  // in a filter, or in a tile of the output

// One axis of a convolution with stride 1. A dilated one is `dilation` interleaved plain ones.
struct Axis : ConvAxis {
  Roots roots;
  int points, outputs;  // outputs of one tile
  int64_t phases, tiles;

  Axis(const ConvAxis& axis, Roots roots)
      : ConvAxis(axis),
        roots(roots),
        points(roots.cyclic  ? roots.count
               : roots.count ? roots.count + 2
                             : 1),
        outputs(roots.cyclic ? int(output) : points + 1 - int(kernel)),
        phases(std::min(dilation, output)),
        tiles(phases * ceil_div<int64_t>(ceil_div(output, dilation), outputs)) {}

  int64_t first_output(int64_t tile) const { return tile % phases + tile / phases * outputs * dilation; }
};

// A tile's part of a tensor: outside the ranges, it is zero.
struct Window {
  int64_t first, row_step, step;
  Range y, x;

  int64_t at(int64_t row, int64_t column) const { return first + row * row_step + column * step; }

  // Asks for one vector of channels. A tile's scattered lines defeat the hardware's own prefetching.
  SEAOPS_INLINE void prefetch(const Complex* channels) const {
    for (int64_t row = y.begin; row < y.end; ++row)
      for (int64_t column = x.begin; column < x.end; ++column) prefetch_split(channels + at(row, column));
  }
};

struct Tiling {
  int64_t batch;
  Axis height, width;

  int points() const { return height.points * width.points; }
  int64_t tiles() const { return batch * height.tiles * width.tiles; }

  // Each calls body(index in `tiles`, window, channel, lanes) for each tile, and each vector of its first `channels`.
  // The tensor has `pitch` channels.
  template <class Body>
  void for_each_input(Range tiles, const Complex* input, int64_t pitch, int64_t channels, Body body) const {
    for_each_vector(tiles, input, pitch, channels, true, body);
  }
  template <class Body>
  void for_each_output(Range tiles, const Complex* output, int64_t pitch, int64_t channels, Body body) const {
    for_each_vector(tiles, output, pitch, channels, false, body);
  }

 private:
  Window window(int64_t tile, int64_t pitch, bool of_input) const;

  template <class Body>
  void for_each_vector(Range tiles, const Complex* tensor, int64_t pitch, int64_t channels, bool of_input,
                       Body body) const {
    Window next = window(tiles.begin, pitch, of_input);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const Window current = std::exchange(next, window(std::min(tile + 1, tiles.end - 1), pitch, of_input));
      for (int64_t channel = 0; channel < channels; channel += kFloatLanes) {
        next.prefetch(tensor + channel);
        body(tile - tiles.begin, current, channel, int(std::min<int64_t>(kFloatLanes, channels - channel)));
      }
    }
  }
};

// Three planes for each point, as a matrix product takes them.
struct PackedPoints {
  float* data;
  int64_t point_stride, plane;
};

// Each of these handles one vector of channels, of which `lanes` exist.

// A tile of the input.
void decompose(const Tiling& tiling, const Complex* input, const Window& window, int lanes, bool conjugated,
               PackedPoints to);

// rows x columns coefficients, row by row and `step` apart.
void evaluate(const Tiling& tiling, int rows, int columns, const Split* from, int64_t step, PackedPoints to);
// A tile of the output's gradient.
void evaluate_from(const Tiling& tiling, const Complex* gradient, const Window& window, int lanes, PackedPoints to);

// From products[point * point_stride] to rows x columns results, row by row.
void collect(const Tiling& tiling, int rows, int columns, const Complex* products, int64_t point_stride, Split* to);
// To a tile of the output, plus `bias` unless that is null.
void collect_into(const Tiling& tiling, const Complex* products, int64_t point_stride, const Complex* bias,
                  Complex* output, const Window& window, int lanes);

}  // namespace seaops::SEAOPS_ISA::winograd
