#include "norm_blocks.h"

namespace seaops::SEAOPS_ISA {

AffineTable::AffineTable(const Affine* affine, int64_t channels, int64_t columns, const Context& context)
    : centre(context.scratch<Complex>(4 * columns)), map(centre + columns, columns) {
  for (int64_t first = 0; first < columns; first += channels)
    for (int64_t channel = 0; channel < channels; ++channel) {
      const Affine& a = affine[channel];
      centre[first + channel] = a.centre;
      map.diagonal[first + channel] = {a.rr, a.ii};
      map.cross[first + channel] = {a.ri, a.ir};
      map.shift[first + channel] = a.shift;
    }
}

void apply_epilogue(const Epilogue& shared_epilogue, const AffineTable& shared_table, const Complex* input,
                    Complex* output, const Block& block) {
  const AffineTable table = shared_table;
  const Epilogue epilogue = shared_epilogue;
  const Range columns = block.columns;
  for (int64_t row = 0; row < block.rows; ++row) {
    const int64_t start = block.first + row * block.pitch;
    for_each_step<kComplexLanes>(columns.size(), [&](int64_t index, int count) SEAOPS_INLINE_LAMBDA {
      const int64_t column = columns.begin + index, at = start + column;
      prefetch(input + at + kPrefetchDistance);
      const EpilogueVectors finished(epilogue, table, column, count);
      store_interleaved(output + at, finished(load_interleaved(input + at, count), at), count);
    });
  }
}

MomentSums::MomentSums(int64_t channels, int64_t columns, int workers, const Context& context)
    : channels_(channels),
      columns_(columns),
      stride_(round_up(columns, kDoubleLanes) + kDoubleLanes),
      workers_(workers),
      fields_(context, workers, kFields * stride_) {
  for (int worker = 0; worker < workers; ++worker) std::fill_n(fields_[worker], kFields * stride_, 0.0);
}

void MomentSums::add(int worker, const Complex* values, const Block& block) const {
  const int64_t pitch = block.pitch, rows = block.rows, stride = stride_;
  const Doubles zero{};
  const Complex* ahead = values + block.ahead();
  Doubles lane_numbers;
  for (int lane = 0; lane < kDoubleLanes; ++lane) lane_numbers[lane] = lane;
  const auto widened = [](const Complex* from, int count)
                           SEAOPS_INLINE_LAMBDA { return widen_pairs(load_interleaved(from, count)); };
  for_each_step<kComplexLanes>(block.columns.size(), [&](int64_t index, int count) SEAOPS_INLINE_LAMBDA {
    const int64_t column = block.columns.begin + index;
    const Complex* top = values + block.first + column;
    double* fields = fields_[worker] + column;
    // Lanes past `count` are other columns' sums, which must stay as they are.
    const auto inside = lane_numbers < double(count);
    const auto add_to_field = [&](Field field, Doubles sum) SEAOPS_INLINE_LAMBDA {
      store(fields + field * stride, load(fields + field * stride) + (inside ? sum : zero));
    };

    const auto fresh = inside && load(fields + kRows * stride) == zero;
    const auto [top_re, top_im] = widened(top, count);
    const Doubles origin_re = fresh ? top_re : load(fields + kOriginRe * stride);
    const Doubles origin_im = fresh ? top_im : load(fields + kOriginIm * stride);
    store(fields + kOriginRe * stride, origin_re);
    store(fields + kOriginIm * stride, origin_im);

    Doubles sum_re{}, sum_im{}, rr{}, ri{}, ii{};
    for (int64_t row = 0; row < rows; ++row) {
      prefetch(ahead), ahead += kComplexLanes;
      const auto [value_re, value_im] = widened(top + row * pitch, count);
      const Doubles re = value_re - origin_re, im = value_im - origin_im;
      sum_re += re, sum_im += im, rr += re * re, ri += re * im, ii += im * im;
    }
    add_to_field(kRows, splat(double(rows)));
    add_to_field(kRe, sum_re), add_to_field(kIm, sum_im);
    add_to_field(kRr, rr), add_to_field(kRi, ri), add_to_field(kIi, ii);
  });
}

void MomentSums::finish(const Statistics& statistics) const {
  for_each_channel(channels_, workers_, [&](int64_t channel) {
    ShiftedSums total{};
    Complex origin{};
    double total_rows = 0;
    for (int worker = 0; worker < workers_; ++worker)
      for (int64_t column = channel; column < columns_; column += channels_) {
        const auto field = [&](Field name) { return fields_[worker][name * stride_ + column]; };
        const double rows = field(kRows);
        if (rows == 0) continue;
        if (total_rows == 0) origin = {float(field(kOriginRe)), float(field(kOriginIm))};
        const double move_re = field(kOriginRe) - origin.re, move_im = field(kOriginIm) - origin.im;
        const double re = field(kRe) + rows * move_re, im = field(kIm) + rows * move_im;
        total_rows += rows, total.re += re, total.im += im;
        total.rr += field(kRr) + move_re * (field(kRe) + re);
        total.ri += field(kRi) + move_re * field(kIm) + move_im * re;
        total.ii += field(kIi) + move_im * (field(kIm) + im);
      }
    finish_statistics(statistics, channel, moments_of(total, origin, int64_t(total_rows)), int64_t(total_rows));
  });
}

}  // namespace seaops::SEAOPS_ISA
