// Lets tests send a convolution down each of the CPU's paths, whatever the estimates of their speed.
#pragma once

#include <array>
#include <atomic>

namespace seaops {

constexpr std::array kConvPathNames{"patch_gemm", "winograd", "direct", "reversed", "folded", "planar"};

// An index into those, or -1. The path takes every pass that it can do.
inline std::atomic<int> forced_conv_path{-1};

}  // namespace seaops
