// The CPU's six ways to convolve, and what they share. conv.cpp chooses among them.
#pragma once

#include <optional>

#include "conv.h"
#include "norm_blocks.h"

namespace seaops::SEAOPS_ISA {

// What follows the convolution: the norm's statistics, its epilogue, or nothing.
class Finisher {
 public:
  Finisher(const ConvForward& p, int workers, const Context& context);

  // Takes each finished block of the output once, while it is in cache. Its columns are channels.
  void operator()(int worker, const Block& block) const {
    if (sums_) sums_->add(worker, p_.output, block);
    if (table_) apply_epilogue(p_.epilogue, *table_, p_.output, p_.output, block);
  }
  // Null if there is no epilogue. A path that applies it itself does not hand over its blocks.
  const AffineTable* table() const { return table_ ? &*table_ : nullptr; }
  // Whether it matters which worker hands over which block.
  bool keeps_sums() const { return sums_.has_value(); }
  void close() const {
    if (sums_) sums_->finish(p_.statistics);
  }

 private:
  const ConvForward& p_;
  std::optional<MomentSums> sums_;
  std::optional<AffineTable> table_;
};

// A weight gradient, summed in parts over shares of some `terms`: pixels, or tiles of them. Threads with their own
// pixels read each only once, but a large weight is not worth a copy for each.
class PartialGradients {
 public:
  PartialGradients(const ConvBackward& p, int64_t terms, int workers, const Context& context);

  int64_t parts() const { return parts_; }
  Range share(int64_t part) const { return part_of({0, terms_}, parts_, part); }
  Complex* operator[](int64_t part) const { return part ? others_ + (part - 1) * size_ : result_; }
  void add_up(int workers) const;

 private:
  int64_t size_, terms_, parts_;
  Complex *result_, *others_;
};

// At stride 1, the convolution that gives the input's gradient.
inline ConvShape transposed(const ConvShape& shape) {
  const auto reverse = [](const ConvAxis& a) {
    return ConvAxis{a.output, a.input, a.kernel, a.stride, a.dilation * (a.kernel - 1) - a.padding, a.dilation};
  };
  return {shape.batch,       shape.groups,          shape.out_channels,
          shape.in_channels, reverse(shape.height), reverse(shape.width)};
}

enum class Pass { kForward, kInputGradient, kWeightGradient };

struct Path {
  double (*cycles)(const ConvShape&, Pass);  // a rough estimate for one core; infinite if it cannot do the job
  void (*forward)(const ConvForward&, const Finisher&, int workers, const Context&);
  void (*input_gradient)(const ConvBackward&, int workers, const Context&);
  void (*weight_gradient)(const ConvBackward&, int workers, const Context&);
};

extern const Path kPatchGemm, kWinograd, kDirect, kReversed, kFolded, kPlanar;

}  // namespace seaops::SEAOPS_ISA
