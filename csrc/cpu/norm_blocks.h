// The norm's two forward passes over a block of activations. A convolution runs them on output still in cache.
#pragma once

#include "batch_norm.h"
#include "complex_vectors.h"

namespace seaops::SEAOPS_ISA {

constexpr int64_t kPrefetchDistance = 512;  // complex numbers

// Part of a matrix of activations: the values at row * pitch + first + column, for each row and each of `columns`.
struct Block {
  int64_t first, pitch, rows;
  Range columns;

  // Where to start prefetching in order, for a pass that goes down the columns of one block after another.
  int64_t ahead() const { return first + rows * pitch + kPrefetchDistance; }
};

template <class Body>
void for_each_channel(int64_t channels, int workers, Body body) {
  if (channels < 256) workers = 1;
  in_parallel(workers, [&](int worker) {
    const Range share = part_of({0, channels}, workers, worker);
    for (int64_t channel = share.begin; channel < share.end; ++channel) body(channel);
  });
}

// A real 2x2 map for each column, laid out for interleaved vectors: z -> diagonal * z + cross * swap(z) + shift.
struct MapTable {
  Complex *diagonal, *cross, *shift;

  MapTable(Complex* memory, int64_t columns) : diagonal(memory), cross(memory + columns), shift(cross + columns) {}
};

struct MapVectors {
  Floats diagonal, cross, shift;

  SEAOPS_INLINE MapVectors(const MapTable& table, int64_t column, int count)
      : diagonal(load_interleaved(table.diagonal + column, count)),
        cross(load_interleaved(table.cross + column, count)),
        shift(load_interleaved(table.shift + column, count)) {}

  // The backward pass recomputes CReLU's gate with this, so it must give the same bits everywhere.
  SEAOPS_INLINE Floats operator()(Floats z) const {
    return multiply_add(diagonal, z, multiply_add(cross, swap_pairs(z), shift));
  }
};

// Each channel's Affine, repeated along `columns`.
struct AffineTable {
  Complex* centre;
  MapTable map;

  AffineTable(const Affine* affine, int64_t channels, int64_t columns, const Context& context);
};

// The epilogue for `count` columns from `column`, in any row.
class EpilogueVectors {
 public:
  SEAOPS_INLINE EpilogueVectors(const Epilogue& epilogue, const AffineTable& table, int64_t column, int count)
      : centre_(load_interleaved(table.centre + column, count)),
        floor_(splat(epilogue.relu ? 0.0f : -INFINITY)),
        map_(table.map, column, count),
        residual_(epilogue.residual),
        count_(count) {}

  // Of the values `z` that belong at this index of the output.
  SEAOPS_INLINE Floats operator()(Floats z, int64_t at) const {
    Floats out = map_(z - centre_);
    if (residual_) out += load_interleaved(residual_ + at, count_);
    return out < floor_ ? floor_ : out;  // in this order, NaN passes
  }

 private:
  Floats centre_, floor_;
  MapVectors map_;
  const Complex* residual_;
  int count_;
};

void apply_epilogue(const Epilogue& epilogue, const AffineTable& table, const Complex* input, Complex* output,
                    const Block& block);

// Each worker's sums over the blocks that it is given. They are doubles, about the first value that it sees in
// each column: V's small eigenvalue has to come out well below eps even where its large one is 1e4.
class MomentSums {
 public:
  MomentSums(int64_t channels, int64_t columns, int workers, const Context& context);

  void add(int worker, const Complex* values, const Block& block) const;
  void finish(const Statistics& statistics) const;

 private:
  enum Field { kRows, kOriginRe, kOriginIm, kRe, kIm, kRr, kRi, kIi, kFields };

  int64_t channels_, columns_, stride_;
  int workers_;
  PerWorker<double> fields_;  // (kFields, stride_)
};

}  // namespace seaops::SEAOPS_ISA
