// A strided convolution is one of stride 1 once the pixels of each stride are folded into channels, and the taps with
// them. Winograd's algorithm then applies, at the price of a copy of the input.
#include "conv_paths.h"

namespace seaops::SEAOPS_ISA {
namespace {

// Along an axis, element `index * stride + phase - lead` is folded to (index, phase). Outside [0, size) it is zero.
struct Fold {
  int64_t stored, size, folded, phases, stride, lead;

  int64_t source(int64_t index, int64_t phase) const { return index * stride + phase - lead; }
};

Fold fold_of_taps(const ConvAxis& axis) {
  return {
      axis.kernel, axis.kernel, ceil_div(axis.kernel, axis.stride), std::min(axis.kernel, axis.stride), axis.stride, 0};
}

// The padding of a strided axis becomes part of the copy, and the pixels past its last patch are left out.
Fold fold_of_pixels(const ConvAxis& axis) {
  if (axis.stride == 1) return {axis.input, axis.input, axis.input, 1, 1, 0};
  const Fold taps = fold_of_taps(axis);
  const int64_t reached = std::min(axis.input, (axis.output - 1) * axis.stride + axis.kernel - axis.padding);
  return {axis.input, reached, axis.output + taps.folded - 1, taps.phases, axis.stride, axis.padding};
}

ConvShape folded(const ConvShape& shape) {
  const auto along = [](const ConvAxis& axis) {
    const Fold pixels = fold_of_pixels(axis);
    return ConvAxis{pixels.folded, axis.output, fold_of_taps(axis).folded, 1, axis.padding - pixels.lead,
                    axis.dilation};
  };
  const int64_t channels = shape.in_channels * fold_of_taps(shape.height).phases * fold_of_taps(shape.width).phases;
  return {shape.batch, shape.groups, channels, shape.out_channels, along(shape.height), along(shape.width)};
}

// Maps (count, down.stored, across.stored, groups, channels), and their folded form
// (count, down.folded, across.folded, groups, down.phases, across.phases, channels). A weight's maps are its filters.
struct Maps {
  int64_t count, groups, channels;
  Fold down, across;

  Complex* new_folded(const Context& context) const {
    const int64_t size = count * down.folded * folded_row();
    Complex* const memory = context.scratch<Complex>(size);
    prefer_huge_pages(memory, size);
    return memory;
  }

  const Complex* fold(const Complex* plain, int workers, const Context& context) const {
    Complex* const result = new_folded(context);
    for_each_run(workers, [&](int64_t folded_at, int64_t plain_at) SEAOPS_INLINE_LAMBDA {
      plain_at < 0 ? fill_with_zeros(result + folded_at, channels)
                   : copy(result + folded_at, plain + plain_at, channels);
    });
    return result;
  }

  void unfold(const Complex* from, Complex* plain, int workers) const {
    const auto has_gaps = [](const Fold& fold) { return fold.size < fold.stored || fold.phases < fold.stride; };
    if (has_gaps(down) || has_gaps(across))
      in_parallel(workers, [&](int worker) {
        const Range share = part_of({0, count * down.stored * across.stored * groups * channels}, workers, worker);
        fill_with_zeros(plain + share.begin, share.size());
      });
    for_each_run(workers, [&](int64_t folded_at, int64_t plain_at) SEAOPS_INLINE_LAMBDA {
      if (plain_at >= 0) copy(plain + plain_at, from + folded_at, channels);
    });
  }

 private:
  int64_t folded_pixel() const { return groups * down.phases * across.phases * channels; }
  int64_t folded_row() const { return across.folded * folded_pixel(); }

  // Calls body(index in the folded form, index in the plain one or -1) for each run of `channels`.
  template <class Body>
  void for_each_run(int workers, Body body) const {
    in_parallel(workers, [&](int worker) {
      const Range pixels = part_of({0, count * down.folded * across.folded}, workers, worker);
      for (int64_t pixel = pixels.begin, at = pixel * folded_pixel(); pixel < pixels.end; ++pixel) {
        const int64_t row = pixel / across.folded, column = pixel % across.folded;
        const int64_t top = row / down.folded * down.stored, index = row % down.folded;
        for (int64_t group = 0; group < groups; ++group)
          for (int64_t i = 0; i < down.phases; ++i)
            for (int64_t j = 0; j < across.phases; ++j, at += channels) {
              const int64_t y = down.source(index, i), x = across.source(column, j);
              const bool inside = Range{0, down.size}.contains(y) && Range{0, across.size}.contains(x);
              body(at, inside ? (((top + y) * across.stored + x) * groups + group) * channels : -1);
            }
      }
    });
  }
};

Maps input_of(const ConvShape& shape) {
  return {shape.batch, shape.groups, shape.in_channels, fold_of_pixels(shape.height), fold_of_pixels(shape.width)};
}

Maps weight_of(const ConvShape& shape) {
  return {shape.groups * shape.out_channels, 1, shape.in_channels, fold_of_taps(shape.height),
          fold_of_taps(shape.width)};
}

double cycles(const ConvShape& shape, Pass pass) {
  constexpr int64_t kLeastOutputs = 8;  // fewer do not repay the input's copy and transform
  if (shape.height.stride * shape.width.stride == 1 || shape.out_channels < kLeastOutputs) return INFINITY;
  // Padding past the kernel would make the copy out of all proportion to the input.
  for (const ConvAxis& axis : {shape.height, shape.width})
    if (axis.stride > 1 && (axis.dilation > 1 || axis.padding >= axis.kernel)) return INFINITY;
  constexpr double kCopyCycles = 40;  // for a vector
  constexpr double kMargin = 1.2;     // the folded channels are many, and their transforms overflow the cache
  const ConvShape plain = folded(shape);
  const double runs = double(plain.input_size() + plain.weight_size()) / shape.in_channels;
  return kMargin * (kWinograd.cycles(plain, pass) + kCopyCycles * runs * vectors_in(shape.in_channels));
}

void forward(const ConvForward& p, const Finisher& finish, int workers, const Context& context) {
  ConvForward plain = p;
  plain.shape = folded(p.shape);
  plain.input = input_of(p.shape).fold(p.input, workers, context);
  plain.weight = weight_of(p.shape).fold(p.weight, workers, context);
  kWinograd.forward(plain, finish, workers, context);
}

void input_gradient(const ConvBackward& p, int workers, const Context& context) {
  const Complex* weight = weight_of(p.shape).fold(p.weight, workers, context);
  Complex* gradient = input_of(p.shape).new_folded(context);
  kWinograd.input_gradient({folded(p.shape), p.precision, p.grad_output, nullptr, weight, gradient, nullptr}, workers,
                           context);
  input_of(p.shape).unfold(gradient, p.grad_input, workers);
}

void weight_gradient(const ConvBackward& p, int workers, const Context& context) {
  const Complex* input = input_of(p.shape).fold(p.input, workers, context);
  Complex* gradient = weight_of(p.shape).new_folded(context);
  kWinograd.weight_gradient({folded(p.shape), p.precision, p.grad_output, input, nullptr, nullptr, gradient}, workers,
                            context);
  weight_of(p.shape).unfold(gradient, p.grad_weight, workers);
}

}  // namespace

constexpr Path kFolded{cycles, forward, input_gradient, weight_gradient};

}  // namespace seaops::SEAOPS_ISA
