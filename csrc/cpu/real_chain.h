// The kernel for a chain of trained real layers, which only the CPU back end has.
#pragma once

#include <variant>
#include <vector>

#include "conv.h"

namespace seaops {

// A convolution, a norm and perhaps ReLU.
struct RealBlock {
  ConvShape shape;  // of one image, with one group and no dilation
  bool relu;
  float eps;
  const float* weight;                          // (out_channels, in_channels, height.kernel, width.kernel)
  const float *mean, *variance, *gain, *shift;  // each (out_channels)

  std::int64_t input_size() const { return shape.input_size(); }
  std::int64_t output_size() const { return shape.output_size(); }
};

// Each channel of a series is weighed by sigmoid(f(means) + f(peaks)), where f is two linear layers with ReLU between
// them. With a shortcut, that is added and ReLU follows. Last comes a max pool, whose last window may be short.
struct ChannelAttention {
  struct Linear {
    std::int64_t outputs, inputs;
    const float *weight, *bias;  // (outputs, inputs) and (outputs)
  };

  std::int64_t length, channels, pool;
  Linear narrow, widen;  // without outputs, nothing is weighed

  std::int64_t input_size() const { return length * channels; }
  std::int64_t output_size() const { return ceil_div(length, pool) * channels; }
};

// Value 0 is an image of the input, and value i + 1 is what step i makes of it. The last value is the output.
struct RealChain {
  static constexpr int kNone = -1;

  struct Step {
    std::variant<RealBlock, ChannelAttention> layer;
    int source, shortcut;  // earlier values
  };

  std::int64_t batch, pixels, channels;  // of the input
  bool planar;                           // whether it is channels-first; all else is channels-last
  std::vector<Step> steps;
  const float* input;
  float* output;
};

}  // namespace seaops
