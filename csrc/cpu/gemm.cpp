#include "gemm.h"

#include <array>

namespace seaops::SEAOPS_ISA {
namespace {

using Product = Floats[kTileRows][2];

// The micro-kernel: one plane of a tile times one plane of a panel, summed in registers.
template <int kChunk, int kRows, int kVectors>
void multiply_planes(const float* left, int64_t chunk_stride, const float* right, int64_t depth, Lookahead& lookahead,
                     Product& product) {
  Floats sums[kRows][kVectors] = {};
  int within_chunk = 0;
  const auto step = [&]() SEAOPS_INLINE_LAMBDA {
    Floats row[kVectors];
    SEAOPS_UNROLL
    for (int v = 0; v < kVectors; ++v) row[v] = load(right + v * kFloatLanes);
    right += kPanelColumns;
    SEAOPS_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Floats factor = splat(left[r * kChunk]);
      SEAOPS_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = multiply_add(factor, row[v], sums[r][v]);
    }
    left += kChunk == 1 ? chunk_stride : 1;
    if (kChunk == kFloatLanes && ++within_chunk == kChunk) within_chunk = 0, left += chunk_stride - kChunk;
  };
  const auto [lines, count] = lookahead.take(depth);
  for (const char* const* line = lines; line != lines + count; ++line) prefetch(*line), step();
  for (int64_t rest = depth - count; rest > 0; --rest) step();
  SEAOPS_UNROLL
  for (int r = 0; r < kRows; ++r) {
    SEAOPS_UNROLL
    for (int v = 0; v < kVectors; ++v) product[r][v] = sums[r][v];
  }
}

// Indexed by 2 * (rows - 1) + vectors - 1.
template <int kChunk, int... index>
constexpr auto micro_kernels(std::integer_sequence<int, index...>) {
  return std::array{&multiply_planes<kChunk, index / 2 + 1, index % 2 + 1>...};
}

SEAOPS_INLINE Split product_at(const Product (&products)[3], int row, int vector) {
  const Floats p = products[0][row][vector], q = products[1][row][vector];
  return {p - q, products[2][row][vector] - p - q};
}

SEAOPS_INLINE void combine(const Product (&products)[3], int rows, int columns, const Target target) {
  for (int r = 0; r < rows; ++r) {
    Complex* to = target.data + r * target.pitch;
    const Complex* addend = target.addend + r * target.addend_pitch;
    for_each_step<kFloatLanes>(columns, [&](int64_t column, int count) SEAOPS_INLINE_LAMBDA {
      store_joined(to + column, product_at(products, r, column / kFloatLanes), count,
                   target.addend ? addend + column : nullptr);
    });
  }
}

// Goes down the columns, to keep the epilogue's factors in registers. The panel starts at column `first`.
SEAOPS_INLINE void combine_and_end(const Product (&products)[3], int rows, int64_t first, int columns,
                                   const Target target) {
  const Ending ending = *target.ending;
  for_each_step<kFloatLanes>(columns, [&](int64_t within, int count) SEAOPS_INLINE_LAMBDA {
    const int v = within / kFloatLanes, lanes[] = {std::min(count, kComplexLanes), std::max(count - kComplexLanes, 0)};
    const int64_t column = first + within, channel = ending.channel + column;
    const EpilogueVectors finished[] = {{ending.epilogue, *ending.table, channel, lanes[0]},
                                        {ending.epilogue, *ending.table, channel + kComplexLanes, lanes[1]}};
    for (int r = 0; r < rows; ++r) {
      const Split z = product_at(products, r, v);
      SEAOPS_UNROLL
      for (int half = 0; half < 2; ++half) {
        const int64_t i = column + half * kComplexLanes, at = r * target.pitch + i;
        Floats sum = half ? zip_high(z.re, z.im) : zip_low(z.re, z.im);
        if (target.addend) sum += load_interleaved(target.addend + r * target.addend_pitch + i, lanes[half]);
        store_interleaved(target.data + at, finished[half](sum, ending.first + at), lanes[half]);
      }
    }
  });
}

}  // namespace

template <int kChunk>
void multiply(Left<kChunk> left, Right right, int rows, int64_t columns, int64_t depth, const Target& target,
              Lookahead& lookahead) {
  static constexpr auto kKernels = micro_kernels<kChunk>(std::make_integer_sequence<int, 2 * kTileRows>());
  for_each_step<kPanelColumns>(columns, [&](int64_t column, int count) SEAOPS_INLINE_LAMBDA {
    const auto kernel = kKernels[2 * (rows - 1) + (count > kFloatLanes)];
    Product products[3];
    for (int plane = 0; plane < 3; ++plane) {
      // Products of row-major tiles list their targets in the lookahead.
      for (int r = plane; kChunk != kRowLength && r < rows; r += 3)
        for (int i = 0; i < count; i += 8) __builtin_prefetch(target.data + r * target.pitch + column + i, 1);
      kernel(left.data + plane * left.plane, left.chunk_stride, right.at(0, column) + plane * right.plane, depth,
             lookahead, products[plane]);
    }
    if (kChunk == kRowLength && target.ending) return combine_and_end(products, rows, column, count, target);
    combine(
        products, rows, count,
        {target.data + column, target.pitch, target.addend ? target.addend + column : nullptr, target.addend_pitch});
  });
}

template void multiply(Left<1>, Right, int, int64_t, int64_t, const Target&, Lookahead&);
template void multiply(Left<kFloatLanes>, Right, int, int64_t, int64_t, const Target&, Lookahead&);
template void multiply(Left<kRowLength>, Right, int, int64_t, int64_t, const Target&, Lookahead&);

void Right::pack_conjugate_rows(int64_t k, const Complex* const* rows, int count, int64_t columns) const {
  const Right self = *this;
  for_each_step<kPanelColumns>(columns, [&](int64_t first, int panel_columns) SEAOPS_INLINE_LAMBDA {
    float* to = self.at(k, first);
    for (int row = 0; row < count; ++row, to += kPanelColumns)
      for_each_step<kFloatLanes>(panel_columns, [&](int64_t column, int lanes) SEAOPS_INLINE_LAMBDA {
        store_planes(to + column, self.plane, conjugate(load_split(rows[row] + first + column, lanes)));
      });
  });
}

void Right::pack_conjugate(const Complex* from, int64_t pitch, int64_t depth, int64_t columns) const {
  for_each_step<kRowsTogether>(depth, [&](int64_t k, int count) {
    const Complex* rows[kRowsTogether];
    for (int row = 0; row < count; ++row) rows[row] = from + (k + row) * pitch;
    pack_conjugate_rows(k, rows, count, columns);
  });
}

void Right::pack_transposed(const Complex* from, int64_t pitch, int64_t depth, int64_t columns) const {
  const Right self = *this;
  for_each_step<kFloatLanes>(columns, [&](int64_t column, int lanes) SEAOPS_INLINE_LAMBDA {
    // Reading so many rows side by side is slow, so the next ones are fetched meanwhile, one after another.
    const Complex* next_row = from + (column + kFloatLanes) * pitch;
    int64_t fetched = 0;
    for_each_step<kComplexLanes>(depth, [&](int64_t k, int count) SEAOPS_INLINE_LAMBDA {
      for (int row = 0; row < kFloatLanes; ++row) {
        prefetch(next_row + fetched);
        if ((fetched += kComplexLanes) >= depth) fetched = 0, next_row += pitch;
      }
      Split rows[kComplexLanes];
      load_transposed(rows, from + column * pitch + k, pitch, lanes, count);
      SEAOPS_UNROLL
      for (int i = 0; i < kComplexLanes; ++i)
        if (i < count) store_planes(self.at(k + i, column), self.plane, rows[i]);
    });
  });
}

Grid::Grid(int64_t copies, int64_t rows, int64_t row_unit, int64_t max_rows, int64_t columns, int64_t max_columns,
           int workers)
    : copies_(copies), rows_(rows), row_unit_(row_unit), columns_(columns) {
  constexpr int64_t kPacking = 8;  // packing a number takes about as long as multiplying it this many times
  const int64_t units = ceil_div(rows, row_unit), panels = ceil_div<int64_t>(columns, kPanelColumns);
  const int64_t least_down = ceil_div(units, std::max<int64_t>(1, max_rows / row_unit));
  const int64_t least_across = ceil_div(columns, max_columns);
  int64_t best = INT64_MAX;
  for (int64_t across = least_across; across <= std::min(panels, least_across + workers - 1); ++across) {
    const int64_t waves = ceil_div<int64_t>(copies * across * least_down, workers);
    const int64_t down = std::min(units, waves * workers / (copies * across));
    const int64_t height = ceil_div(units, down) * row_unit, width = ceil_div(panels, across) * kPanelColumns;
    const int64_t time = waves * (height + kPacking) * (width + kPacking);
    if (time < best) best = time, across_ = across, down_ = down;
  }
}

}  // namespace seaops::SEAOPS_ISA
