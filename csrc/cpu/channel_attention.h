// The kernel for channel attention on real series, which only the CPU back end has.
#pragma once

#include "common.h"

namespace seaops {

// Each channel is weighed by sigmoid(f(means) + f(peaks)), where f is two linear layers with ReLU between them.
// With a shortcut, that is added and ReLU follows. Last comes a max pool, whose last window may be short.
struct ChannelAttention {
  struct Linear {
    std::int64_t outputs, inputs;
    const float *weight, *bias;  // (outputs, inputs) and (outputs)
  };

  std::int64_t batch, length, channels, pool;
  Linear narrow, widen;
  const float *input, *shortcut;  // (batch, length, channels); the second may be null
  float* output;                  // (batch, pooled(), channels)

  std::int64_t pooled() const { return ceil_div(length, pool); }
};

}  // namespace seaops
