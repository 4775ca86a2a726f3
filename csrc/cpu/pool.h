// Kernels for pooling, which only the CPU back end has. Without them, the ops use PyTorch.
#pragma once

#include "common.h"

namespace seaops {

// The sum of the centred max pools of stride 2 and of sizes 1, 3, 5 and 7, on real maps.
struct PyramidPool {
  std::int64_t batch, height, width, channels;
  const float* input;  // (batch, height, width, channels)
  float* output;       // the same, with half the height and width, rounded up
};

struct Modulus {
  std::int64_t size;
  const Complex* input;
  float* output;
};

}  // namespace seaops
