// One image at a time, from a padded channels-last copy of it, in which each row of a patch is one run of floats.
#include "real_block.h"

#include "complex_vectors.h"
#include "real_winograd.h"

namespace seaops::SEAOPS_ISA {
namespace {

using real_winograd::kPoints, real_winograd::kStep;

constexpr int kPlaces = kRegisters / 4, kPanel = 2 * kFloatLanes;  // of a tile, which is summed in registers

// A place in a tile is a pixel or, with Winograd's algorithm, kStep of them. Then the taps are taken kStep at a time
// too, and the image's transform has a row for each point.
struct Layout {
  bool winograd;
  int64_t places, taps;  // along the width
  int64_t pitch, size;   // floats in a row of the padded image, and in all of it
  int64_t run, panel;    // floats in a row of a patch, and in the weights of kPanel outputs

  explicit Layout(const ConvShape& shape) {
    const ConvAxis &height = shape.height, &width = shape.width;
    const int64_t rows = height.input + 2 * height.padding;
    const int64_t steps = ceil_div<int64_t>(width.output, kStep), pieces = ceil_div<int64_t>(width.kernel, kStep);
    // The transforms cost about as much as one more point.
    winograd = rows == 1 && width.stride == 1 &&
               round_up(steps, kPlaces) * pieces * (kPoints + 1) < round_up(width.output, kPlaces) * width.kernel;
    places = winograd ? steps : width.output, taps = winograd ? pieces : width.kernel;
    pitch = (winograd ? (steps + pieces) * kStep : width.input + 2 * width.padding) * shape.in_channels;
    size = rows * pitch + kFloatLanes;
    run = taps * shape.in_channels, panel = (winograd ? kPoints : height.kernel) * run * kPanel;
  }

  int64_t transform_pitch() const { return staggered(pitch / kStep + kFloatLanes); }
};

// For one vector of output channels.
struct Norm {
  Floats mean, scale, shift, floor;
  int count;

  Norm(const RealBlock& p, int64_t first)
      : count(int(std::clamp<int64_t>(p.shape.out_channels - first, 0, kFloatLanes))) {
    const auto of = [&](const float* values) { return load_first(values + first, count); };
    mean = of(p.mean), scale = of(p.gain) / square_root(of(p.variance) + p.eps), shift = of(p.shift);
    floor = splat(p.relu ? 0.0f : -INFINITY);
  }

  SEAOPS_INLINE void finish(float* to, Floats sum) const {
    const Floats normed = multiply_add(sum - mean, scale, shift);
    store_first(to, normed < floor ? floor : normed, count);  // in this order, NaN passes
  }
};

// A row of kPanel outputs for each float of a patch.
void pack_panel(const RealBlock& p, const Layout& layout, int64_t first, float* panel) {
  const int64_t taps = p.shape.taps(), inputs = p.shape.in_channels, outputs = p.shape.out_channels;
  for (int64_t output = first; output < first + kPanel; output += kFloatLanes, panel += kFloatLanes)
    for (int64_t input = 0; input < inputs; ++input) {
      const auto get = [&](int64_t tap) {
        Floats weights = {};
        for (int lane = 0; tap < taps && lane < std::min<int64_t>(kFloatLanes, outputs - output); ++lane)
          weights[lane] = p.weight[((output + lane) * inputs + input) * taps + tap];
        return weights;
      };
      const auto put = [&](int64_t tap, Floats weights) { store(panel + (tap * inputs + input) * kPanel, weights); };
      for (int64_t tap = 0; !layout.winograd && tap < taps; ++tap) put(tap, get(tap));
      for (int64_t piece = 0; layout.winograd && piece < layout.taps; ++piece)
        real_winograd::evaluate([&](int tap) { return get(piece * kStep + tap); },
                                [&](int point, Floats weights) { put(point * layout.taps + piece, weights); });
    }
}

// Leaves the borders of `padded` as they are.
void copy_image(const RealBlock& p, const Layout& layout, int64_t image, float* padded) {
  const int64_t height = p.shape.height.input, width = p.shape.width.input, channels = p.shape.in_channels;
  const float* const from = p.input + image * height * width * channels;
  float* to = padded + p.shape.height.padding * layout.pitch + p.shape.width.padding * channels;
  for (int64_t y = 0; y < height; ++y, to += layout.pitch) {
    if (!p.planar) std::copy_n(from + y * width * channels, width * channels, to);
    for (int64_t channel = 0; p.planar && channel < channels; ++channel)
      for (int64_t x = 0; x < width; ++x) to[x * channels + channel] = from[(channel * height + y) * width + x];
  }
}

// Whole vectors are stored, in order, so that the next place overwrites what lies past a place's channels.
void transform_image(const Layout& layout, int64_t channels, const float* from, float* to) {
  const int64_t pitch = layout.transform_pitch();
  for (int64_t place = layout.places + layout.taps - 1; place > 0; --place, from += kStep * channels, to += channels)
    for (int64_t channel = 0; channel < channels; channel += kFloatLanes)
      real_winograd::decompose([&](int pixel) SEAOPS_INLINE_LAMBDA { return load(from + pixel * channels + channel); },
                               [&](int point, Floats values)
                                   SEAOPS_INLINE_LAMBDA { store(to + point * pitch + channel, values); });
}

struct Tile {
  const float* corners[kPlaces];  // where the patches start
  const float* panel;
  Norm norms[2];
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
    const Norm norm = tile.norms[v];
    float* const to = tile.output + v * kFloatLanes;
    SEAOPS_UNROLL
    for (int i = 0; i < kPlaces; ++i)
      if (i < pixels) prefetch(to + (i + 4 * kPlaces) * channels), norm.finish(to + i * channels, sums[i][v]);
  }
}

template <int kVectors>
void winograd_tile(const ConvShape& shape, const Layout& layout, const Tile& tile) {
  const int64_t channels = shape.out_channels, pixels = tile.pixels;
  Floats products[kPoints][kPlaces][kVectors];
  for (int point = 0; point < kPoints; ++point) {
    for (int pixel = point; pixel < pixels; pixel += kPoints)
      for (int v = 0; v < kVectors; ++v) prefetch(tile.output + (pixels + pixel) * channels + v * kFloatLanes);
    Floats sums[kPlaces][kVectors] = {};
    multiply_runs(tile, point * layout.transform_pitch(), layout.run, tile.panel + point * layout.run * kPanel, sums);
    SEAOPS_UNROLL
    for (int i = 0; i < kPlaces * kVectors; ++i)
      products[point][i / kVectors][i % kVectors] = sums[i / kVectors][i % kVectors];
  }
  for (int v = 0; v < kVectors; ++v) {
    const Norm norm = tile.norms[v];
    float* const to = tile.output + v * kFloatLanes;
    for (int i = 0; i < kPlaces; ++i)
      real_winograd::collect([&](int point) SEAOPS_INLINE_LAMBDA { return products[point][i][v]; },
                             [&](int within, Floats sum) SEAOPS_INLINE_LAMBDA {
                               if (const int pixel = i * kStep + within; pixel < pixels)
                                 norm.finish(to + pixel * channels, sum);
                             });
  }
}

// `image` is padded, or transformed.
void convolve_image(const RealBlock& p, const Layout& layout, const float* image, const float* panels, float* output) {
  const ConvAxis &height = p.shape.height, &width = p.shape.width;
  const int64_t channels = p.shape.out_channels, step = layout.winograd ? kStep : 1;
  for (int64_t first = 0; first < channels; first += kPanel, panels += layout.panel) {
    Tile tile{{}, panels, {Norm(p, first), Norm(p, first + kFloatLanes)}};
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

void run(const RealBlock& p, const Context& context) {
  const ConvShape& shape = p.shape;
  const Layout layout(shape);
  const int workers = workers_for(context, shape.batch > 1);
  const int64_t panel_count = ceil_div<int64_t>(shape.out_channels, kPanel);
  float* const panels = context.scratch<float>(panel_count * layout.panel);
  const PerWorker<float> padded(context, workers, layout.size);
  const PerWorker<float> transformed(context, workers, layout.winograd ? kPoints * layout.transform_pitch() : 0);
  prefer_huge_pages(p.output, shape.output_size());
  for (int64_t i = 0; i < panel_count; ++i) pack_panel(p, layout, i * kPanel, panels + i * layout.panel);
  in_parallel(workers, [&](int worker) {
    std::fill_n(padded[worker], layout.size, 0.f);
    const Range own = part_of({0, shape.batch}, workers, worker);
    for (int64_t image = own.begin; image < own.end; ++image) {
      copy_image(p, layout, image, padded[worker]);
      if (layout.winograd) transform_image(layout, shape.in_channels, padded[worker], transformed[worker]);
      convolve_image(p, layout, (layout.winograd ? transformed : padded)[worker], panels,
                     p.output + image * (shape.output_size() / shape.batch));
    }
  });
}

}  // namespace seaops::SEAOPS_ISA
