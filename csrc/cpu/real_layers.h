// The layers of a RealChain, made ready to take one image after another.
#pragma once

#include "complex_vectors.h"
#include "real_chain.h"

namespace seaops::SEAOPS_ISA {

struct ReadyLayer {
  int64_t output_size, room;  // in floats; `room` is what it needs to work in
  std::function<void(const float* input, const float* shortcut, float* room, float* output)> apply;
};

ReadyLayer prepare(const RealBlock& p, const Context& context);
ReadyLayer prepare(const ChannelAttention& p, const Context& context);

bool is_long_filter(const ConvShape& shape);
ReadyLayer prepare_long_filter(const RealBlock& p, const Context& context);

// A block's norm and ReLU, for one vector of output channels.
struct RealNorm {
  Floats mean, scale, shift, floor;
  int count;

  RealNorm(const RealBlock& p, int64_t first)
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

}  // namespace seaops::SEAOPS_ISA
