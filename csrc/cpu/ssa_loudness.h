// The kernel for the loudness of SSA components, which only the CPU back end has.
#pragma once

#include "hankel.h"

namespace seaops {

// Of `ssa`, only the sizes and the series are given. It must be one for the exact solver.
struct SsaLoudness {
  static constexpr int kBlock = 32;

  Hankel ssa;
  float* loudness;  // (batch, rank + 1, blocks()): the norm of each block of each component, then of what they leave

  int blocks() const { return ssa.length / kBlock; }
};

}  // namespace seaops
