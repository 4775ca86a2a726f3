// Complex matrix products, from three real ones.
//
// Both operands are packed as three planes: re, im and re + im. With P, Q and R the products of those planes, the
// result is (P - Q) + i (R - P - Q). A tile of the left operand is broadcast against panels of the right one.
#pragma once

#include "norm_blocks.h"

namespace seaops::SEAOPS_ISA {

constexpr int kTileRows = kRegisters == 32 ? 12 : 6;
constexpr int kPanelColumns = 2 * kFloatLanes;

constexpr double kProductCycles = 1.65;  // for a vector of complex products: three FMAs, two a cycle at best
constexpr int64_t kMaxDepth = 256;       // of one product; longer sums are accumulated from several

SEAOPS_INLINE void store_planes(float* to, int64_t plane, Split z) {
  store(to, z.re);
  store(to + plane, z.im);
  store(to + 2 * plane, z.re + z.im);
}

// Splits `size` numbers into three planes. It overwrites up to a vector past their ends.
SEAOPS_INLINE void pack_run(float* to, int64_t plane, const Complex* from, int64_t size) {
  for_each_step<kFloatLanes>(size, [&](int64_t i, int count) SEAOPS_INLINE_LAMBDA {
    store_planes(to + i, plane, load_split(from + i, count));
  });
}

// A packed left operand. Element (row, k) of a plane is at k / kChunk * chunk_stride + row * kChunk + k % kChunk.
template <int kChunk>
struct Left {
  float* data;
  int64_t plane, chunk_stride;

  Left from_row(int64_t row) const { return {data + row * kChunk, plane, chunk_stride}; }
};

constexpr int kRowLength = kMaxDepth + 16;  // leaves room for what pack_run overwrites

// One tile, each of its rows contiguous.
struct RowMajorTile {
  static constexpr int64_t kPlane = kTileRows * kRowLength;
  alignas(64) float planes[3 * kPlane];

  float* row(int index) { return planes + index * kRowLength; }
  Left<kRowLength> from(int64_t k) { return {planes + k, kPlane, 0}; }
};

// A packed right operand: (panels, 3, depth, kPanelColumns).
struct Right {
  float* data;
  int64_t plane;

  // An odd depth keeps the planes out of each other's cache sets.
  Right(float* memory, int64_t depth) : data(memory), plane((depth | 1) * kPanelColumns) {}
  static int64_t size(int64_t depth, int64_t columns) { return 3 * (depth | 1) * round_up(columns, kPanelColumns); }

  float* at(int64_t k, int64_t column) const {
    return data + (column >> kShift) * 3 * plane + k * kPanelColumns + (column & (kPanelColumns - 1));
  }
  // The part from this row and this column, the first of a panel.
  Right from(int64_t k, int64_t column) const {
    Right part = *this;
    part.data = at(k, column);
    return part;
  }

  // Element (k, column) becomes from[column * pitch + k].
  void pack_transposed(const Complex* from, int64_t pitch, int64_t depth, int64_t columns) const;
  // Element (k, column) becomes the conjugate of from[k * pitch + column].
  void pack_conjugate(const Complex* from, int64_t pitch, int64_t depth, int64_t columns) const;
  // The same for `count` rows from row k. Given kRowsTogether at a time, it writes each panel in long runs.
  void pack_conjugate_rows(int64_t k, const Complex* const* rows, int count, int64_t columns) const;
  static constexpr int kRowsTogether = 8;

 private:
  static constexpr int kShift = __builtin_ctz(kPanelColumns);
};

// A norm's epilogue, for a product that starts at this index of the output and at this channel.
struct Ending {
  const Epilogue& epilogue;
  const AffineTable* table;
  int64_t first, channel;
};

// Row r of a product goes to data + r * pitch, plus the numbers at addend + r * addend_pitch unless that is null,
// and then through `ending` unless that is null.
struct Target {
  Complex* data;
  int64_t pitch;
  const Complex* addend = nullptr;
  int64_t addend_pitch = 0;
  const Ending* ending = nullptr;

  Target accumulating(bool condition = true) const {
    return condition ? Target{data, pitch, data, pitch, ending} : *this;
  }
};

// Cache lines that the caller needs next. A product fetches one at each of its steps, which hides the wait for
// memory that packing would otherwise have. What does not fit in the list, or in the product's steps, is left out.
class Lookahead {
 public:
  SEAOPS_INLINE void add(const void* start, int64_t bytes) {
    const int64_t count = std::min((bytes + 63) / 64, kCapacity - size_);
    const char** to = lines_ + size_;
    for (int64_t line = 0; line < count; ++line) to[line] = static_cast<const char*>(start) + 64 * line;
    size_ += count;
  }
  // Rows `rows` of a matrix, `columns` numbers of each.
  void add_rows(const Complex* matrix, int64_t pitch, Range rows, int64_t columns) {
    for (int64_t row = rows.begin; row < rows.end; ++row) add(matrix + row * pitch, columns * sizeof(Complex));
  }

  std::pair<const char* const*, int64_t> take(int64_t most) {
    const int64_t count = std::min(most, size_ - taken_);
    return {lines_ + std::exchange(taken_, taken_ + count), count};
  }

 private:
  static constexpr int64_t kCapacity = 2048;
  int64_t size_ = 0, taken_ = 0;
  const char* lines_[kCapacity];
};

// Multiplies up to kTileRows rows. kChunk is 1, kFloatLanes or kRowLength.
template <int kChunk>
void multiply(Left<kChunk> left, Right right, int rows, int64_t columns, int64_t depth, const Target& target,
              Lookahead& lookahead);

// How `copies` products of the same size are cut into tasks, so that the workers finish together and repack little.
class Grid {
 public:
  struct Task {
    int64_t copy;
    Range rows, columns;
  };

  // Rows are cut at multiples of `row_unit`, and columns at panels.
  Grid(int64_t copies, int64_t rows, int64_t row_unit, int64_t max_rows, int64_t columns, int64_t max_columns,
       int workers);

  int64_t max_rows() const { return ceil_div(ceil_div(rows_, row_unit_), down_) * row_unit_; }

  int64_t size() const { return copies_ * across_ * down_; }

  Task operator[](int64_t index) const {
    return {index / down_ / across_, part_of({0, rows_}, down_, index % down_, row_unit_),
            part_of({0, columns_}, across_, index / down_ % across_, kPanelColumns)};
  }

 private:
  int64_t copies_, rows_, row_unit_, columns_, down_ = 0, across_ = 0;
};

}  // namespace seaops::SEAOPS_ISA
