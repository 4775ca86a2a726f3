// A long filter along a series, by FFTs of overlapping segments. Lanes are channels, and two segments share one
// complex transform as its real and imaginary parts.
#include "real_layers.h"
#include "winograd_transforms.h"

namespace seaops::SEAOPS_ISA {
namespace {

constexpr int kRows = 8, kColumns = 16, kSize = kRows * kColumns;

using Segment = Split[kSize];

SEAOPS_INLINE Split times(Split z, float re, float im, Split plus = {-Floats{}, -Floats{}}) {
  return {plus.re + z.re * re - z.im * im, plus.im + z.re * im + z.im * re};
}

// to[p] becomes the sum of from[j] roots[j p mod kSize]. It overwrites `from`.
__attribute__((noinline)) void transform(Split* from, Split* to, const Complex* roots) {
  for (int column = 0; column < kColumns; ++column) {
    Split z[kRows];
    SEAOPS_UNROLL
    for (int row = 0; row < kRows; ++row) z[row] = from[row * kColumns + column];
    winograd::dft(z);
    SEAOPS_UNROLL
    for (int row = 0; row < kRows; ++row)
      from[row * kColumns + column] = row ? times(z[row], roots[row * column].re, roots[row * column].im) : z[0];
  }
  for (int row = 0; row < kRows; ++row) {
    Split z[kColumns];
    SEAOPS_UNROLL
    for (int column = 0; column < kColumns; ++column) z[column] = from[row * kColumns + column];
    winograd::dft(z);
    SEAOPS_UNROLL
    for (int column = 0; column < kColumns; ++column) to[column * kRows + row] = z[column];
  }
}

// (vectors of outputs, inputs, kSize), divided by kSize.
const Split* filter_spectra(const RealBlock& p, const Complex* roots, const Context& context) {
  const int64_t inputs = p.shape.in_channels, outputs = p.shape.out_channels, taps = p.shape.taps();
  Split* const spectra = context.scratch<Split>(vectors_in(outputs) * kSize * inputs);
  for (int64_t vector = 0; vector < vectors_in(outputs); ++vector)
    for (int64_t input = 0; input < inputs; ++input) {
      Segment filter = {};
      for (int64_t lane = 0, output = vector * kFloatLanes; lane < kFloatLanes && output < outputs; ++lane, ++output)
        for (int64_t tap = 0; tap < taps; ++tap)
          filter[tap].re[lane] = p.weight[(output * inputs + input) * taps + tap] / kSize;
      transform(filter, spectra + (vector * inputs + input) * kSize, roots);
    }
  return spectra;
}

// `room` takes a Segment for each vector of inputs.
void convolve(const RealBlock& p, const Split* filters, const Complex* roots, const float* series, Split* room,
              float* output) {
  const ConvAxis width = p.shape.width;
  const int64_t inputs = p.shape.in_channels, outputs = p.shape.out_channels, hop = kSize + 1 - width.kernel;
  Segment values, sums;
  for (int64_t first = 0; first < width.output; first += 2 * hop) {
    for_each_step<kFloatLanes>(inputs, [&](int64_t input, int count) SEAOPS_INLINE_LAMBDA {
      const auto get = [&](int64_t x) SEAOPS_INLINE_LAMBDA {
        return x >= 0 && x < width.input ? load_first(series + x * inputs + input, count) : Floats{};
      };
      // Reversed, so that the same transform leads back.
      for (int64_t j = 0, x = first - width.padding; j < kSize; ++j, ++x)
        values[(kSize - j) % kSize] = {get(x), get(x + hop)};
      transform(values, room + input / kFloatLanes * kSize, roots);
    });
    for (int64_t channel = 0; channel < outputs; channel += kFloatLanes) {
      for (int i = 0; i < kSize; i += kRows) {
        Split totals[kRows] = {};
        for (int64_t input = 0; input < inputs; ++input) {
          const Split* const spectra = room + input / kFloatLanes * kSize + i;
          const Split* const filter = filters + (channel / kFloatLanes * inputs + input) * kSize + i;
          const int lane = input % kFloatLanes;
          SEAOPS_UNROLL
          for (int j = 0; j < kRows; ++j)
            totals[j] = times(filter[j], spectra[j].re[lane], spectra[j].im[lane], totals[j]);
        }
        SEAOPS_UNROLL
        for (int j = 0; j < kRows; ++j) values[i + j] = totals[j];
      }
      transform(values, sums, roots);
      const RealNorm norm(p, channel);
      for (int64_t j = 0; j < std::min(2 * hop, width.output - first); ++j)
        norm.finish(output + (first + j) * outputs + channel, j < hop ? sums[j].re : sums[j - hop].im);
    }
  }
}

}  // namespace

bool is_long_filter(const ConvShape& shape) {
  const ConvAxis& width = shape.width;
  return shape.height.input + 2 * shape.height.padding == 1 && width.stride == 1 && width.output >= 2 * kSize &&
         width.kernel >= kSize / 4 && width.kernel <= kSize * 3 / 4;
}

ReadyLayer prepare_long_filter(const RealBlock& p, const Context& context) {
  Complex* const roots = context.scratch<Complex>(kSize);
  for (int j = 0; j < kSize; ++j)
    roots[j] = {float(std::cos(2 * M_PI * j / kSize)), float(std::sin(2 * M_PI * j / kSize))};
  const Split* const filters = filter_spectra(p, roots, context);
  return {p.output_size(), vectors_in(p.shape.in_channels) * kSize * 2 * kFloatLanes,
          [=](const float* series, const float*, float* room, float* output) {
            convolve(p, filters, roots, series, reinterpret_cast<Split*>(room), output);
          }};
}

}  // namespace seaops::SEAOPS_ISA
