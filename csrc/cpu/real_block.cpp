// Each row of a patch is one run of floats: in the image, in a padded copy of it, or in its transform.
#include "real_layers.h"
#include "real_winograd.h"

namespace seaops::SEAOPS_ISA {
namespace {

using real_winograd::kPoints, real_winograd::kMostTerms;

constexpr int kPlaces = kRegisters / 4, kPanel = 2 * kFloatLanes;  // of a tile, which is summed in registers

// A place in a tile is a pixel or, with Winograd's algorithm, `step` of them. Then the image's transform has a row for
// each point, and a long filter is taken in pieces as long as a step, so that they share that transform.
struct Layout {
  bool winograd, padded;
  int64_t step, places, taps;  // along the width
  int64_t pitch, size;         // floats in a row of what the patches lie in, and in all of it unless that is the image
  int64_t run, panel;          // floats in a row of a patch, and in the weights of kPanel outputs

  explicit Layout(const ConvShape& shape) {
    const ConvAxis &height = shape.height, &width = shape.width;
    const int64_t rows = height.input + 2 * height.padding;
    const bool whole = width.kernel <= kMostTerms;
    step = whole ? std::min<int64_t>(kMostTerms, kPoints + 1 - width.kernel) : (kPoints + 1) / 2;
    const int64_t steps = ceil_div(width.output, step), pieces = whole ? 1 : ceil_div(width.kernel, step);
    // The transforms cost about as much as one more point.
    winograd = rows == 1 && width.stride == 1 &&
               round_up(steps, kPlaces) * pieces * (kPoints + 1) < round_up(width.output, kPlaces) * width.kernel;
    step = winograd ? step : 1, places = ceil_div(width.output, step), taps = winograd ? pieces : width.kernel;
    padded = !winograd && height.padding + width.padding > 0;
    pitch = winograd ? staggered((steps + pieces) * shape.in_channels + kFloatLanes)
                     : (width.input + 2 * width.padding) * shape.in_channels;
    size = (winograd ? kPoints : padded ? rows : 0) * pitch;
    run = taps * shape.in_channels, panel = (winograd ? kPoints : height.kernel) * run * kPanel;
  }
};

// A row of kPanel outputs for each float of a patch. `columns` has room for a filter, in whole vectors of vectors.
void pack_panel(const RealBlock& p, const Layout& layout, int64_t first, Floats* columns, float* panel) {
  const int64_t taps = p.shape.taps(), inputs = p.shape.in_channels, outputs = p.shape.out_channels;
  for (int64_t output = first; output < first + kPanel; output += kFloatLanes, panel += kFloatLanes) {
    for_each_step<kFloatLanes>(inputs * taps, [&](int64_t at, int count) {
      Floats rows[kFloatLanes] = {};
      for (int lane = 0; lane < std::min<int64_t>(kFloatLanes, outputs - output); ++lane)
        rows[lane] = load_first(p.weight + (output + lane) * inputs * taps + at, count);
      transpose(rows);
      std::copy_n(rows, kFloatLanes, columns + at);
    });
    for (int64_t input = 0; input < inputs; ++input) {
      const auto get = [&](int64_t tap) { return tap < taps ? columns[input * taps + tap] : Floats{}; };
      const auto put = [&](int64_t tap, Floats weights) { store(panel + (tap * inputs + input) * kPanel, weights); };
      for (int64_t tap = 0; !layout.winograd && tap < taps; ++tap) put(tap, get(tap));
      for (int64_t piece = 0; layout.winograd && piece < layout.taps; ++piece)
        real_winograd::evaluate(
            [&](int tap) { return tap + layout.step <= kPoints ? get(piece * layout.step + tap) : Floats{}; },
            [&](int point, Floats weights) { put(point * layout.taps + piece, weights); });
    }
  }
}

void pad_image(const ConvShape& shape, const Layout& layout, const float* from, float* padded) {
  const int64_t row = shape.width.input * shape.in_channels;
  float *done = padded, *to = padded + shape.height.padding * layout.pitch + shape.width.padding * shape.in_channels;
  for (int64_t y = 0; y < shape.height.input; ++y, from += row, to += layout.pitch)
    std::fill(done, to, 0.f), done = std::copy_n(from, row, to);
  std::fill(done, padded + layout.size, 0.f);
}

// Whole vectors are stored, in order, so that the next place overwrites what lies past a place's channels.
void transform_image(const ConvShape& shape, const Layout& layout, const float* image, float* to) {
  const int64_t channels = shape.in_channels, pitch = layout.pitch, places = layout.places + layout.taps - 1;
  for (int64_t place = 0, x = -shape.width.padding; place < places; ++place, x += layout.step, to += channels) {
    const Range inside{-x, shape.width.input - x};
    for_each_step<kFloatLanes>(channels, [&](int64_t channel, int count) SEAOPS_INLINE_LAMBDA {
      real_winograd::decompose(
          [&](int pixel) SEAOPS_INLINE_LAMBDA {
            return inside.contains(pixel) ? load_first(image + (x + pixel) * channels + channel, count) : Floats{};
          },
          [&](int point, Floats values) SEAOPS_INLINE_LAMBDA { store(to + point * pitch + channel, values); });
    });
  }
}

struct Tile {
  const float* corners[kPlaces];  // where the patches start
  const float* panel;
  RealNorm norms[2];
  float* output;
  int pixels;
};

// Adds the products of `run` floats from `start` in each patch.
template <int kVectors>
SEAOPS_INLINE void multiply_runs(const Tile& tile, int64_t start, int64_t run, const float* panel,
                                 Floats (&sums)[kPlaces][kVectors]) {
  for (int64_t at = start; at < start + run; ++at, panel += kPanel) {
    Floats weights[kVectors];
    SEAOPS_UNROLL
    for (int v = 0; v < kVectors; ++v) weights[v] = load(panel + v * kFloatLanes);
    SEAOPS_UNROLL
    for (int i = 0; i < kPlaces; ++i) {
      const Floats value = splat(tile.corners[i][at]);
      SEAOPS_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[i][v] = multiply_add(value, weights[v], sums[i][v]);
    }
  }
}

template <int kVectors>
void direct_tile(const ConvShape& shape, const Layout& layout, const Tile& tile) {
  Floats sums[kPlaces][kVectors] = {};
  for (int64_t y = 0; y < shape.height.kernel; ++y)
    multiply_runs(tile, y * layout.pitch, layout.run, tile.panel + y * layout.run * kPanel, sums);
  const int64_t channels = shape.out_channels, pixels = tile.pixels;
  SEAOPS_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const RealNorm norm = tile.norms[v];
    float* const to = tile.output + v * kFloatLanes;
    SEAOPS_UNROLL
    for (int i = 0; i < kPlaces; ++i)
      if (i < pixels) norm.finish(to + i * channels, sums[i][v]);
  }
}

template <int kVectors>
void winograd_tile(const ConvShape& shape, const Layout& layout, const Tile& tile) {
  const int64_t channels = shape.out_channels;
  const int step = int(layout.step), pixels = tile.pixels;
  Floats products[kPoints][kPlaces][kVectors];
  for (int point = 0; point < kPoints; ++point) {
    Floats sums[kPlaces][kVectors] = {};
    multiply_runs(tile, point * layout.pitch, layout.run, tile.panel + point * layout.run * kPanel, sums);
    SEAOPS_UNROLL
    for (int i = 0; i < kPlaces * kVectors; ++i)
      products[point][i / kVectors][i % kVectors] = sums[i / kVectors][i % kVectors];
  }
  for (int v = 0; v < kVectors; ++v) {
    const RealNorm norm = tile.norms[v];
    float* const to = tile.output + v * kFloatLanes;
    for (int i = 0; i < kPlaces; ++i)
      real_winograd::collect(
          std::min(step, pixels - i * step), [&](int point) SEAOPS_INLINE_LAMBDA { return products[point][i][v]; },
          [&](int within, Floats sum) SEAOPS_INLINE_LAMBDA { norm.finish(to + (i * step + within) * channels, sum); });
  }
}

void convolve_image(const RealBlock& p, const Layout& layout, const float* image, const float* panels, float* output) {
  const ConvAxis &height = p.shape.height, &width = p.shape.width;
  const int64_t channels = p.shape.out_channels, step = layout.step;
  for (int64_t first = 0; first < channels; first += kPanel, panels += layout.panel) {
    Tile tile{{}, panels, {RealNorm(p, first), RealNorm(p, first + kFloatLanes)}};
    const auto convolve = tile.norms[1].count ? (layout.winograd ? winograd_tile<2> : direct_tile<2>)
                                              : (layout.winograd ? winograd_tile<1> : direct_tile<1>);
    int64_t x = 0, y = 0;
    for_each_step<kPlaces>(height.output * layout.places, [&](int64_t place, int count) SEAOPS_INLINE_LAMBDA {
      std::fill(tile.corners + count, tile.corners + kPlaces, image);
      for (int i = 0; i < count; ++i) {
        tile.corners[i] = image + y * height.stride * layout.pitch + x * width.stride * p.shape.in_channels;
        if (++x == layout.places) x = 0, ++y;
      }
      tile.output = output + place * step * channels + first;
      tile.pixels = int(std::min(kPlaces * step, height.output * width.output - place * step));
      convolve(p.shape, layout, tile);
    });
  }
}

}  // namespace

ReadyLayer prepare(const RealBlock& p, const Context& context) {
  if (is_long_filter(p.shape)) return prepare_long_filter(p, context);
  const Layout layout(p.shape);
  const int64_t panel_count = ceil_div<int64_t>(p.shape.out_channels, kPanel);
  float* const panels = context.scratch<float>(panel_count * layout.panel);
  Floats* const columns = context.scratch<Floats>(round_up(p.shape.in_channels * p.shape.taps(), kFloatLanes));
  for (int64_t i = 0; i < panel_count; ++i) pack_panel(p, layout, i * kPanel, columns, panels + i * layout.panel);
  return {p.output_size(), layout.size, [=](const float* input, const float*, float* room, float* output) {
            if (layout.padded) pad_image(p.shape, layout, input, room);
            if (layout.winograd) transform_image(p.shape, layout, input, room);
            convolve_image(p, layout, layout.size ? room : input, panels, output);
          }};
}

}  // namespace seaops::SEAOPS_ISA
