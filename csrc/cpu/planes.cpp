#include "planes.h"

namespace seaops::SEAOPS_ISA {
namespace {

// Copies between kFloatLanes pixels and a vector of each plane. Up to four numbers apart, pixels are parted by halving.
// kPitch is that distance, or zero for any other, at which they are transposed.
template <int kPitch>
struct Copier {
  static constexpr int kParts = kPitch ? 2 * kPitch : kFloatLanes;
  int64_t pitch, channels;

  // Where part i lies, and how many numbers it has.
  SEAOPS_INLINE std::pair<int64_t, int> place(int i, int pixels, int count) const {
    if (!kPitch) return {i * pitch, i < pixels ? count : 0};
    return {i * kComplexLanes, std::clamp((pixels - 1) * kPitch + count - i * kComplexLanes, 0, kComplexLanes)};
  }

  SEAOPS_INLINE static void rearrange(Floats (&parts)[kParts], bool to_planes) {
    if constexpr (!kPitch) transpose(parts);
    SEAOPS_UNROLL
    for (int round = 1; round < 2 * kPitch; round *= 2) {
      Floats next[kParts];
      SEAOPS_UNROLL
      for (int i = 0; i < kPitch; ++i)
        if (to_planes)
          next[i] = evens(parts[2 * i], parts[2 * i + 1]), next[i + kPitch] = odds(parts[2 * i], parts[2 * i + 1]);
        else
          next[2 * i] = zip_low(parts[i], parts[i + kPitch]), next[2 * i + 1] = zip_high(parts[i], parts[i + kPitch]);
      SEAOPS_UNROLL
      for (int i = 0; i < kParts; ++i) parts[i] = next[i];
    }
  }

  // Calls body(first pixel, pixels, first channel, channels).
  template <class Body>
  SEAOPS_INLINE void for_each(int64_t pixels, Body body) const {
    for_each_step<kFloatLanes>(pixels, [&](int64_t pixel, int rows) SEAOPS_INLINE_LAMBDA {
      for_each_step<kParts / 2>(
          channels, [&](int64_t first, int count) SEAOPS_INLINE_LAMBDA { body(pixel, rows, first, count); });
    });
  }

  void read(const Planes planes, const Complex* from, int64_t pixels) const {
    for_each(pixels, [&](int64_t pixel, int rows, int64_t first, int count) SEAOPS_INLINE_LAMBDA {
      Floats parts[kParts];
      SEAOPS_UNROLL
      for (int i = 0; i < kParts; ++i) {
        const auto [offset, size] = place(i, rows, count);
        parts[i] = load_first(&from[pixel * pitch + first + offset].re, 2 * size);
      }
      rearrange(parts, true);
      SEAOPS_UNROLL
      for (int i = 0; i < kParts / 2; ++i)
        if (i < count) planes.set(planes.offset_of(first + i) + pixel, {parts[2 * i], parts[2 * i + 1] * planes.sign});
    });
  }

  void write(const Planes planes, Complex* to, int64_t pixels) const {
    for_each(pixels, [&](int64_t pixel, int rows, int64_t first, int count) SEAOPS_INLINE_LAMBDA {
      Floats parts[kParts];
      SEAOPS_UNROLL
      for (int i = 0; i < kParts / 2; ++i) {
        const Split z = i < count ? planes.get(planes.offset_of(first + i) + pixel) : Split{};
        parts[2 * i] = z.re, parts[2 * i + 1] = z.im * planes.sign;
      }
      rearrange(parts, false);
      SEAOPS_UNROLL
      for (int i = 0; i < kParts; ++i)
        if (const auto [offset, size] = place(i, rows, count); size)
          store_first(&to[pixel * pitch + first + offset].re, parts[i], 2 * size);
    });
  }
};

template <class Body>
void with_copier(bool halving, int64_t pitch, int64_t channels, Body body) {
  if (!halving) return body(Copier<0>{pitch, channels});
  pitch == 1 ? body(Copier<1>{1, channels}) : pitch == 2 ? body(Copier<2>{2, channels}) : body(Copier<4>{4, channels});
}

}  // namespace

void Planes::read(const Complex* from, int64_t pitch, int64_t pixels, int64_t channels) const {
  with_copier(is_halved(pitch), pitch, channels, [&](const auto copier) { copier.read(*this, from, pixels); });
}

void Planes::write(Complex* to, int64_t pitch, int64_t pixels, int64_t channels) const {
  with_copier(is_halved(pitch) && channels == pitch, pitch, channels,
              [&](const auto copier) { copier.write(*this, to, pixels); });
}

}  // namespace seaops::SEAOPS_ISA
