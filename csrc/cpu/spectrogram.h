// The kernel for power spectrograms, which only the CPU back end has.
#pragma once

#include "common.h"

namespace seaops {

struct Spectrogram {
  static constexpr int kLeastLogSize = 6, kMostLogSize = 16;

  std::int64_t batch, length;
  int window, hop, log_size, bins;  // window <= 2^log_size, to which it is padded; bins <= 2^log_size / 2 + 1
  const float* series;              // (batch, length)
  const float* taper;               // (window)
  float* power;                     // (batch, windows(), bins), of mean 1 for each series

  std::int64_t windows() const { return (length - window) / hop + 1; }
};

}  // namespace seaops
