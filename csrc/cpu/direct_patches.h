// How the direct convolution reads its sources: for a block of pixels in a row, one vector of channels after another.
#pragma once

#include "conv_paths.h"
#include "conv_walks.h"
#include "group_lanes.h"

namespace seaops::SEAOPS_ISA::direct {

constexpr int kBlockPixels = kRegisters == 32 ? 8 : 4;
constexpr int64_t kSegment = 128;  // the pixels of a row in one task

// One number in every pair of lanes.
SEAOPS_INLINE Floats repeat(const Complex* from) {
  using Pairs = std::int64_t __attribute__((vector_size(kVectorBytes)));
  return Floats(Pairs{} + load_as<std::int64_t>(from));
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

// The pixels that one tap reads for a block of targets.
struct Term {
  const Complex* pixels[kBlockPixels];
  int64_t entry;  // the tap's first in a vector's table
};

// A worker's list, with room for every tap.
struct Terms {
  Term *first, *last;

  const Term* begin() const { return first; }
  const Term* end() const { return last; }
};

// What a block of targets reads for one vector of channels.
struct Patch {
  const GroupLanes& lanes;
  Terms terms;
  Indices first_sources;
  int64_t first_entry, offset;  // added to each term's entry, and to its pixels
  int count;                    // of source channels

  // Calls add(entry, value_of) for each tap and source channel. value_of(i) gives each lane its source at pixel i.
  template <class Add>
  SEAOPS_INLINE void for_each(Add add) const {
    if (lanes.sources == 1 && count == kComplexLanes) {
      for (const Term& term : terms)
        add(first_entry + term.entry,
            [&](int i) SEAOPS_INLINE_LAMBDA { return load_interleaved(term.pixels[i] + offset); });
    } else if (lanes.groups_per_vector == 1) {
      for (const Term& term : terms)
        for (int64_t step = 0; step < lanes.sources; ++step)
          add(first_entry + term.entry + step * kComplexLanes,
              [&](int i) SEAOPS_INLINE_LAMBDA { return repeat(term.pixels[i] + offset + step); });
    } else {
      for (const Term& term : terms) {
        Floats values[kBlockPixels];
        SEAOPS_UNROLL
        for (int i = 0; i < kBlockPixels; ++i) values[i] = load_first(&term.pixels[i][offset].re, 2 * count);
        for (int step = 0; step < lanes.sources; ++step)
          add(first_entry + term.entry + step * kComplexLanes,
              [&](int i) SEAOPS_INLINE_LAMBDA { return permute(values[i], first_sources + 2 * step); });
      }
    }
  }
};

struct Problem {
  GroupLanes lanes;
  Axis height, width;
  int64_t batch, kernel_width, taps, segments;
  const Complex *source, *target;
  Complex* padding;  // one pixel of zeros
  Indices first_sources = lanes.first_sources();
  PerWorker<Term> lists;
  int workers;

  Problem(const ConvShape& shape, bool backward, const Complex* source, const Complex* target, int workers,
          const Context& context)
      : lanes(lanes_of(shape, backward)),
        height((backward ? Axis::backward : Axis::forward)(shape.height)),
        width((backward ? Axis::backward : Axis::forward)(shape.width)),
        batch(shape.batch),
        kernel_width(shape.width.kernel),
        taps(shape.taps()),
        segments(ceil_div(width.walks[0].count, kSegment)),
        source(source),
        target(target),
        padding(context.scratch<Complex>(source_pitch())),
        lists(context, workers, taps),
        workers(workers) {
    fill_with_zeros(padding, source_pitch());
  }

  static GroupLanes lanes_of(const ConvShape& shape, bool backward) {
    return {shape.groups, backward ? shape.out_channels : shape.in_channels,
            backward ? shape.in_channels : shape.out_channels};
  }

  int64_t source_pitch() const { return lanes.groups * lanes.sources; }
  int64_t target_pitch() const { return lanes.groups * lanes.targets; }
  int64_t tasks() const { return batch * height.targets * segments; }

  // Calls body(row of the batch's targets, walk across, its targets) for a worker's share.
  template <class Body>
  SEAOPS_INLINE void for_each_segment(int worker, Body body) const {
    const Range own = part_of({0, tasks()}, workers, worker);
    for (int64_t task = own.begin; task < own.end; ++task)
      for (const Walk& across : width.walks)
        body(task / segments, across, part_of({0, across.count}, segments, task % segments, kBlockPixels));
  }

  // Leaves out the taps that meet only padding.
  Terms list_terms(int worker, int64_t image, int64_t top, const Walk& down, const Walk& across, Range block) const {
    Terms terms{lists[worker], lists[worker]};
    for (const Walk::Tap& y : down.taps) {
      if (!Range{0, height.sources}.contains(top + y.offset)) continue;
      const Complex* const row = source + (image * height.sources + top + y.offset) * width.sources * source_pitch();
      for (const Walk::Tap& x : across.taps) {
        const int64_t left = block.begin * across.stride + x.offset;
        if (left >= width.sources || left + (block.size() - 1) * across.stride < 0) continue;
        Term& term = *terms.last++;
        term.entry = (y.index * kernel_width + x.index) * lanes.sources * kComplexLanes;
        SEAOPS_UNROLL
        for (int i = 0; i < kBlockPixels; ++i) {
          const int64_t column = left + i * across.stride;
          const bool inside = i < block.size() && Range{0, width.sources}.contains(column);
          term.pixels[i] = inside ? row + column * source_pitch() : padding;
        }
      }
    }
    return terms;
  }

  // Calls body(patch, index of its first target, pixels, target channels) for each block of a segment and each vector.
  template <class Body>
  SEAOPS_INLINE void for_each_patch(int worker, int64_t row, const Walk& across, Range range, Body body) const {
    const GroupLanes lanes = this->lanes;
    const int64_t image = row / height.targets, y = row % height.targets, stride = across.stride;
    const Walk& down = height.walks[y % height.walks.size()];
    const int64_t top = y / down.step * down.stride, target_step = across.step * target_pitch();
    const int64_t first_target = (row * width.targets + across.first) * target_pitch();

    const int64_t newest_row = image * height.sources + std::min(top + down.reach, height.sources - 1),
                  second_block = range.begin + kBlockPixels;
    const Complex* const newest = source + (newest_row * width.sources + second_block * stride) * source_pitch();
    const int64_t block_sources = stride <= 2 ? kBlockPixels * stride * source_pitch() : 0;
    Preloader next_sources(newest, block_sources, lanes.vectors);
    Preloader row_above(newest - width.sources * source_pitch(), down.stride > 1 ? block_sources : 0, lanes.vectors);
    Preloader next_targets(target + first_target + second_block * target_step, kBlockPixels * target_pitch(),
                           lanes.vectors);

    Terms terms{};
    int64_t listed = 0;
    bool can_shift = false;  // terms that meet no padding serve the next such block too
    for (int64_t x = range.begin; x < range.end; x += kBlockPixels) {
      const Range block{x, std::min(x + kBlockPixels, range.end)};
      const bool inside = block.size() == kBlockPixels && x * stride + across.lowest >= 0 &&
                          (block.end - 1) * stride + across.reach < width.sources;
      if (!(inside && can_shift)) terms = list_terms(worker, image, top, down, across, block), listed = x;
      can_shift = inside;
      const int64_t shift = (x - listed) * stride * source_pitch();
      lanes.for_each_vector([&](int64_t vector, Range sources, Range targets) SEAOPS_INLINE_LAMBDA {
        next_sources.step(), row_above.step(), next_targets.step();
        body(Patch{lanes, terms, first_sources, vector * taps * lanes.sources * kComplexLanes, shift + sources.begin,
                   int(sources.size())},
             first_target + x * target_step + targets.begin, int(block.size()), targets);
      });
    }
  }
};

}  // namespace seaops::SEAOPS_ISA::direct
