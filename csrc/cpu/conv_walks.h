// A convolution and its input's gradient in one form: each target is a sum over taps of sources.
#pragma once

#include <vector>

#include "conv.h"
#include "parallel.h"

namespace seaops::SEAOPS_ISA {

// Along one axis, target i is at first + i * step, and its taps read the sources at i * stride + offset.
struct Walk {
  struct Tap {
    int64_t index, offset;
  };

  int64_t first, step, count, stride;
  std::vector<Tap> taps;
  int64_t lowest = 0, reach = 0;  // bounds on the offsets

  void add_tap(int64_t index, int64_t offset) {
    taps.push_back({index, offset});
    lowest = std::min(lowest, offset), reach = std::max(reach, offset);
  }
};

struct Axis {
  int64_t sources, targets;
  std::vector<Walk> walks;  // which between them cover the targets

  static Axis forward(const ConvAxis& axis) {
    Walk walk{0, 1, axis.output, axis.stride, {}};
    for (int64_t tap = 0; tap < axis.kernel; ++tap) walk.add_tap(tap, tap * axis.dilation - axis.padding);
    return {axis.input, axis.output, {walk}};
  }

  // Inputs that are a stride apart are reached by the same taps.
  static Axis backward(const ConvAxis& axis) {
    Axis result{axis.output, axis.input, {}};
    for (int64_t first = 0; first < std::min(axis.stride, axis.input); ++first) {
      Walk walk{first, axis.stride, ceil_div(axis.input - first, axis.stride), 1, {}};
      for (int64_t tap = 0; tap < axis.kernel; ++tap) {
        const int64_t distance = first + axis.padding - tap * axis.dilation;
        if (distance % axis.stride == 0) walk.add_tap(tap, distance / axis.stride);
      }
      result.walks.push_back(walk);
    }
    return result;
  }
};

}  // namespace seaops::SEAOPS_ISA
