// The kernel for a real convolution with a trained norm and ReLU, which only the CPU back end has.
#pragma once

#include "conv.h"

namespace seaops {

struct RealBlock {
  ConvShape shape;  // one group, no dilation
  bool planar;      // whether the input is channels-first; the output is always channels-last
  bool relu;
  float eps;
  const float* input;
  const float* weight;                          // (out_channels, in_channels, height.kernel, width.kernel)
  const float *mean, *variance, *gain, *shift;  // each (out_channels)
  float* output;
};

}  // namespace seaops
