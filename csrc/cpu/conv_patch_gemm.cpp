// Any convolution, as matrix products with the patch matrix P, which is packed a tile at a time:
//   output = P weight^T,   grad_P = grad_output conj(weight),   grad_weight = grad_output^T conj(P).
// grad_P is added to the input's gradient where P was read, so strides and thin inputs cost no extra multiplies.
#include "conv_paths.h"
#include "long_sums.h"
#include "patches.h"

namespace seaops::SEAOPS_ISA {
namespace {

constexpr int64_t kPackedNumbers = 32768;  // in a packed right operand, which has to stay in the L2 cache
constexpr int64_t kBlockPixels = 512;      // multiplied for each packing of the weight

// The widest right operand for sums of this length.
int64_t max_columns(int64_t depth) {
  const int64_t block_depth = ceil_div(depth, ceil_div(depth, kMaxDepth));
  return std::min(PatchColumns::kMaxSize, kPackedNumbers / block_depth / kPanelColumns * kPanelColumns);
}

int64_t packed_size(int64_t depth, int64_t columns) {
  return Right::size(std::min(depth, kMaxDepth), std::min(columns, max_columns(depth)));
}

// The outputs along an axis for which this tap falls on the input.
Range reached_by(const ConvAxis& axis, int64_t tap) {
  const int64_t offset = tap * axis.dilation - axis.padding;
  return {ceil_div(std::max<int64_t>(0, -offset), axis.stride),
          std::min(axis.output, ceil_div(std::max<int64_t>(0, axis.input - offset), axis.stride))};
}

// The share of the taps that fall on the input, on maps small enough for that to matter.
double useful_share(const ConvShape& shape) {
  const auto along = [](const ConvAxis& axis) {
    if (axis.output > 64) return 1.0;
    int64_t useful = 0;
    for (int64_t tap = 0; tap < axis.kernel; ++tap) useful += std::max<int64_t>(0, reached_by(axis, tap).size());
    return double(useful) / (axis.output * axis.kernel);
  };
  return along(shape.height) * along(shape.width);
}

// Whether tiles should run across images, to skip the other taps.
bool skips_taps(const ConvShape& shape) {
  return shape.batch >= kTileRows * 2 / 3 && shape.in_channels >= 16 && useful_share(shape) < 0.9;
}

double cycles(const ConvShape& shape, Pass pass) {
  const int64_t width = shape.taps() * shape.in_channels;
  const double runs = shape.groups == 1 && shape.width.dilation == 1 ? shape.height.kernel : shape.taps();
  const double products =
      pass == Pass::kForward ? width * vectors_in(shape.out_channels) : shape.out_channels * vectors_in(width);
  const double pixel = kProductCycles * products + 8.0 * (width + shape.out_channels) / kFloatLanes + 22 * runs;
  const double skipped =
      pass == Pass::kInputGradient ? shape.input_pixels() - shape.output_pixels() : 0;  // by a stride
  const double clearing = std::max(0.0, skipped) * (8 + 2 * vectors_in(shape.in_channels));
  return shape.groups *
         (shape.output_pixels() * (skips_taps(shape) ? useful_share(shape) : 1) * pixel + 16 * products + clearing);
}

void forward(const ConvForward& p, const Finisher& finish, int workers, const Context& context) {
  const ConvShape& shape = p.shape;
  const int64_t depth = shape.taps() * shape.in_channels, pitch = shape.groups * shape.out_channels;
  const bool across_images = skips_taps(shape);
  const int64_t unit = across_images ? shape.height.output * shape.width.output : 1;
  const Grid grid(shape.groups, shape.output_pixels(), unit, std::max(kBlockPixels, unit * 2 * kTileRows),
                  shape.out_channels, max_columns(depth), workers);
  const PerWorker<float> memory(context, workers, packed_size(depth, shape.out_channels));
  Tasks tasks(grid.size(), workers, !finish.keeps_sums());

  in_parallel(workers, [&](int worker) {
    RowMajorTile packed;
    const Complex* packed_corner = nullptr;  // a weight that fits is packed only once
    tasks.for_each(worker, [&](int64_t number) {
      const Grid::Task task = grid[number];
      const Range channels = task.columns.moved(task.copy * shape.out_channels);
      const Tiles tiles(shape, task.rows, across_images);
      for_each_block({0, depth}, kMaxDepth, 16, [&](Range block) {
        const Right weights(memory[worker], block.size());
        const Complex* corner = p.weight + channels.begin * depth + block.begin;
        if (std::exchange(packed_corner, corner) != corner)
          weights.pack_transposed(corner, depth, block.size(), channels.size());
        const PatchColumns patches(shape, task.copy, block);
        tiles.for_each([&](int64_t index, const Tile& tile, const Tile& next) {
          const Range k = patches.touched(tile);
          const Ending ending{p.epilogue, finish.table(), tile.first * pitch + channels.begin, channels.begin};
          const Target target{p.output + ending.first, tile.step * pitch, p.bias ? p.bias + channels.begin : nullptr, 0,
                              ending.table && block.end == depth ? &ending : nullptr};
          if (block.begin == 0 || !k.empty() || target.ending) {
            for (int row = 0; row < tile.rows; ++row)
              patches.pack(tile.anchors[row], p.input, packed.row(row), RowMajorTile::kPlane);
            Lookahead lookahead;
            for (int row = 0; row < next.rows; ++row) patches.look_ahead(next.anchors[row], p.input, lookahead);
            const int64_t coming = next.first * pitch + channels.begin;
            lookahead.add_rows(p.output + coming, target.pitch, {0, next.rows}, channels.size());
            if (p.epilogue.residual && target.ending)
              lookahead.add_rows(p.epilogue.residual + coming, target.pitch, {0, next.rows}, channels.size());
            lookahead.add_rows(corner + block.size(), depth, part_of({0, channels.size()}, tiles.count(), index),
                               std::min(block.size(), depth - block.end));
            multiply(packed.from(k.begin), weights.from(k.begin, 0), tile.rows, channels.size(), k.size(),
                     target.accumulating(block.begin > 0), lookahead);
          }
          if (block.end == depth && !target.ending)
            finish(worker, {tile.first * pitch, target.pitch, tile.rows, channels});
        });
      });
    });
  });
}

// Each task owns the gradient of a band of input pixels, and goes through the patches that reach into it. Patches
// that straddle two bands are computed for both, so bands are whole images or many rows.
class Bands {
 public:
  const bool pointwise, across_images;  // when pointwise, grad_P is the input's gradient

  Bands(const ConvShape& shape, int workers)
      : pointwise(shape.taps() == 1 && shape.height.stride * shape.width.stride == 1 &&
                  shape.height.padding + shape.width.padding == 0),
        across_images(skips_taps(shape)),
        shape_(shape),
        image_(shape.height.input * shape.width.input),
        whole_images_(across_images || (shape.batch >= 4 * workers && image_ <= 4 * kBlockPixels)),
        one_row_(shape.height.input == 1 && shape.height.output == 1) {}

  int64_t unit() const { return pointwise ? 1 : whole_images_ ? image_ : one_row_ ? 1 : shape_.width.input; }

  int64_t max_pixels() const {
    const int64_t usual = kBlockPixels * ceil_div(shape_.input_pixels(), shape_.output_pixels());
    if (whole_images_) return across_images ? std::max(usual, 2 * kTileRows * image_) : usual;
    return std::max(usual, 32 * (span(shape_.height) * shape_.width.input + span(shape_.width)));
  }

  Range outputs_reaching(Range inputs) const {
    const int64_t outputs = shape_.height.output * shape_.width.output;
    if (pointwise) return inputs;
    if (whole_images_) return {inputs.begin / image_ * outputs, inputs.end / image_ * outputs};
    return {output_pixel(inputs.begin, first_reaching, 0),
            output_pixel(inputs.end - 1, last_reaching, shape_.width.output - 1) + 1};
  }

 private:
  static int64_t span(const ConvAxis& axis) { return axis.dilation * (axis.kernel - 1); }

  static int64_t first_reaching(const ConvAxis& axis, int64_t input) {
    return std::min(axis.output, ceil_div(std::max<int64_t>(0, input + axis.padding - span(axis)), axis.stride));
  }
  static int64_t last_reaching(const ConvAxis& axis, int64_t input) {
    return std::min(axis.output - 1, (input + axis.padding) / axis.stride);
  }

  int64_t output_pixel(int64_t input, int64_t reaching(const ConvAxis&, int64_t), int64_t x_of_whole_rows) const {
    const ConvAxis &height = shape_.height, &width = shape_.width;
    const int64_t y = reaching(height, input / width.input % height.input);
    const int64_t x = one_row_ ? reaching(width, input % width.input) : x_of_whole_rows;
    return (input / image_ * height.output + y) * width.output + x;
  }

  const ConvShape& shape_;
  int64_t image_;
  bool whole_images_, one_row_;
};

void input_gradient(const ConvBackward& p, int workers, const Context& context) {
  const ConvShape& shape = p.shape;
  const int64_t depth = shape.out_channels, width = shape.taps() * shape.in_channels, limit = max_columns(depth);
  const int64_t pitch = shape.groups * shape.in_channels, grad_pitch = shape.groups * depth;
  const Bands bands(shape, workers);
  const Grid grid(shape.groups, shape.input_pixels(), bands.unit(), bands.max_pixels(), shape.in_channels, limit,
                  workers);
  const int64_t row_length = std::min(limit, round_up(width, kPanelColumns));
  const PerWorker<float> memory(context, workers, packed_size(depth, width));
  const PerWorker<Complex> products(context, workers, bands.pointwise ? 0 : kTileRows * row_length);
  Tasks tasks(grid.size(), workers, true);

  in_parallel(workers, [&](int worker) {
    RowMajorTile packed;
    const Complex* packed_corner = nullptr;
    tasks.for_each(worker, [&](int64_t number) {
      const Grid::Task task = grid[number];
      Complex* const gradient = p.grad_input + task.copy * shape.in_channels + task.columns.begin;
      const Tiles tiles(shape, bands.outputs_reaching(task.rows), bands.across_images);
      const auto propagate = [&](Range columns) {
        const PatchColumns patches(shape, task.copy, columns);
        for_each_block({0, depth}, kMaxDepth, 16, [&](Range block) {
          const Right weights(memory[worker], block.size());
          const Complex* grad = p.grad_output + task.copy * depth + block.begin;
          const Complex* corner = p.weight + (task.copy * depth + block.begin) * width + columns.begin;
          if (std::exchange(packed_corner, corner) != corner)
            weights.pack_conjugate(corner, width, block.size(), columns.size());
          const Range next_block{block.size(), std::min(2 * block.size(), depth - block.begin)};
          tiles.for_each([&](int64_t index, const Tile& tile, const Tile& next) {
            const Range touched = patches.touched(tile);
            if (touched.empty()) return;
            for (int row = 0; row < tile.rows; ++row)
              pack_run(packed.row(row), RowMajorTile::kPlane, grad + tile.pixel(row) * grad_pitch, block.size());
            Lookahead lookahead;
            lookahead.add_rows(grad + next.first * grad_pitch, next.step * grad_pitch, {0, next.rows}, block.size());
            if (bands.pointwise)
              lookahead.add_rows(gradient + next.first * pitch, pitch, {0, next.rows}, columns.size());
            lookahead.add_rows(corner, width, part_of(next_block, tiles.count(), index), columns.size());
            const int64_t skipped = touched.begin / kPanelColumns * kPanelColumns;
            multiply(packed.from(0), weights.from(0, skipped), tile.rows, touched.end - skipped, block.size(),
                     bands.pointwise ? Target{gradient + tile.first * pitch, pitch}.accumulating(block.begin > 0)
                                     : Target{products[worker] + skipped, row_length},
                     lookahead);
            if (bands.pointwise) return;
            for (int row = 0; row < tile.rows; ++row)
              patches.scatter(tile.anchors[row], products[worker] + row * row_length, p.grad_input,
                              {task.rows.begin * pitch, task.rows.end * pitch});
          });
        });
      };

      if (!bands.pointwise)
        for (int64_t pixel = task.rows.begin; pixel < task.rows.end; ++pixel)
          fill_with_zeros(gradient + pixel * pitch, task.columns.size());
      if (task.columns.size() == shape.in_channels)
        for_each_block({0, width}, limit, kPanelColumns, propagate);
      else
        for (int64_t tap = 0; tap < shape.taps(); ++tap) propagate(task.columns.moved(tap * shape.in_channels));
    });
  });
}

void weight_gradient(const ConvBackward& p, int workers, const Context& context) {
  constexpr int64_t kDepth = 96, kMaxOutputs = 256;
  const ConvShape& shape = p.shape;
  const int64_t width = shape.taps() * shape.in_channels, grad_pitch = shape.groups * shape.out_channels;
  const PartialGradients gradients(p, shape.output_pixels(), workers, context);
  const int64_t limit = shape.out_channels <= kMaxOutputs / 2 ? 256 : 128;
  const Grid grid(gradients.parts() * shape.groups, shape.out_channels, 1, kMaxOutputs, width, limit, workers);
  const int64_t left_stride = staggered(grid.max_rows()), left_size = 3 * kDepth * left_stride;
  const int64_t row_length = std::min(limit, round_up(width, kPanelColumns));
  const PerWorker<float> memory(context, workers, left_size + Right::size(kDepth, row_length));
  const PerWorker<Complex> gathered(context, workers, Right::kRowsTogether * row_length);
  const int64_t blocks = ceil_div(shape.output_pixels(), gradients.parts() * kDepth);
  const PerWorker<double> room(context, workers, LongSums::room(grid.max_rows() * row_length, blocks));
  Tasks tasks(grid.size(), workers, true);

  in_parallel(workers, [&](int worker) {
    const Left<1> left{memory[worker], kDepth * left_stride, left_stride};
    const Right right(left.data + left_size, kDepth);
    tasks.for_each(worker, [&](int64_t number) {
      const Grid::Task task = grid[number];
      const int64_t part = task.copy / shape.groups, group = task.copy % shape.groups;
      const Range pixels = gradients.share(part), outputs = task.rows.moved(group * shape.out_channels);
      const int64_t columns = task.columns.size(), tiles = ceil_div<int64_t>(outputs.size(), kTileRows);
      const Complex* const grad = p.grad_output + outputs.begin;
      Complex* const result = gradients[part] + outputs.begin * width + task.columns.begin;
      const PatchColumns patches(shape, group, task.columns);
      PixelCursor cursor(shape, pixels.begin);
      int64_t pixel = pixels.begin;

      // Packs the next few pixels whose patches are not all padding here, and returns their number.
      const auto pack_from = [&](int64_t k) {
        const Complex* rows[Right::kRowsTogether];
        int count = 0;
        for (; count < Right::kRowsTogether && k + count < kDepth && pixel < pixels.end; ++pixel, cursor.next_pixel()) {
          if (patches.is_padding(cursor.anchor())) continue;
          pack_run(left.data + (k + count) * left_stride, left.plane, grad + pixel * grad_pitch, outputs.size());
          rows[count] = patches.gather(cursor.anchor(), p.input, gathered[worker] + count * row_length);
          ++count;
        }
        right.pack_conjugate_rows(k, rows, count, columns);
        return count;
      };

      LongSums sums(result, outputs.size(), columns, width, room[worker]);
      while (pixel < pixels.end) {
        const bool accumulate = sums.continues();
        int64_t depth = 0;
        while (depth < kDepth && pixel < pixels.end) depth += pack_from(depth);
        PixelCursor ahead = cursor;
        for (int64_t index = 0; index < tiles; ++index) {
          const Range coming = part_of({pixel, std::min(pixels.end, pixel + kDepth)}, tiles, index);
          Lookahead lookahead;
          lookahead.add_rows(grad, grad_pitch, coming, outputs.size());
          for (int64_t i = 0; i < coming.size(); ++i, ahead.next_pixel())
            patches.look_ahead(ahead.anchor(), p.input, lookahead);
          const Range tile = part_of({0, outputs.size()}, tiles, index);
          multiply(left.from_row(tile.begin), right, int(tile.size()), columns, depth,
                   Target{result + tile.begin * width, width}.accumulating(accumulate), lookahead);
        }
      }
      sums.finish();
    });
  });
  gradients.add_up(workers);
}

}  // namespace

constexpr Path kPatchGemm{cycles, forward, input_gradient, weight_gradient};

}  // namespace seaops::SEAOPS_ISA
