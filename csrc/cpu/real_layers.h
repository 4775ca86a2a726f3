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

}  // namespace seaops::SEAOPS_ISA
