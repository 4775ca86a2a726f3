// A tile of a channels-last map as one plane of floats for each part of each channel, so that vectors run over pixels.
#pragma once

#include "complex_vectors.h"

namespace seaops::SEAOPS_ISA {

// Channel c has its real parts at data + 2 * c * size, and its imaginary ones `size` further.
struct Planes {
  float* data;
  int64_t size;
  float sign;  // of the imaginary parts, in and out: -1 conjugates

  Planes at(int64_t offset) const { return {data + offset, size, sign}; }
  int64_t offset_of(int64_t channel) const { return 2 * channel * size; }

  SEAOPS_INLINE Split get(int64_t offset) const { return {load(data + offset), load(data + offset + size)}; }
  SEAOPS_INLINE void set(int64_t offset, Split z) const {
    store(data + offset, z.re), store(data + offset + size, z.im);
  }

  // Whether pixels this far apart are quicker to copy than others.
  static bool is_halved(int64_t pitch) { return pitch == 1 || pitch == 2 || pitch == 4; }

  // From `pixels` pixels that are `pitch` apart. Zeros follow them, up to a whole vector.
  void read(const Complex* from, int64_t pitch, int64_t pixels, int64_t channels) const;
  void write(Complex* to, int64_t pitch, int64_t pixels, int64_t channels) const;
};

}  // namespace seaops::SEAOPS_ISA
