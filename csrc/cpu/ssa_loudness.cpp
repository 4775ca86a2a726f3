// SSA of one series for each thread at a time, so that the components never leave the cache.
#include "ssa_loudness.h"

#include "parallel.h"
#include "simd.h"

namespace seaops::SEAOPS_ISA {

void run(const HankelExact&, const Context&);

namespace {

constexpr int kVectors = SsaLoudness::kBlock / kFloatLanes;

void measure(const Hankel& one, int blocks, float* loudness) {
  for (int block = 0; block < blocks; ++block) {
    const int at = block * SsaLoudness::kBlock;
    Floats rest[kVectors], left = {};
    for (int v = 0; v < kVectors; ++v) rest[v] = load(one.series + at + v * kFloatLanes);
    for (int64_t term = 0; term < one.rank; ++term) {
      Floats squares = {};
      for (int v = 0; v < kVectors; ++v) {
        const Floats samples = load(one.components + term * one.length + at + v * kFloatLanes);
        squares += samples * samples;
        rest[v] -= samples;
      }
      loudness[term * blocks + block] = std::sqrt(sum(squares));
    }
    for (int v = 0; v < kVectors; ++v) left += rest[v] * rest[v];
    loudness[int64_t(one.rank) * blocks + block] = std::sqrt(sum(left));
  }
}

}  // namespace

void run(const SsaLoudness& p, const Context& context) {
  Hankel some = p.ssa;
  const int64_t most = std::min<int64_t>(context.threads, some.batch);
  some.components = context.scratch<float>(most * some.rank * some.length);
  some.residual = context.scratch<float>(most);
  for (int64_t first = 0; first < p.ssa.batch; first += most) {
    some.batch = std::min(most, p.ssa.batch - first);
    some.series = p.ssa.series + first * some.length;
    run(HankelExact{some}, context);
    in_parallel(workers_for(context, some.batch > 1), [&](int i) {
      if (i < some.batch) measure(some.at(i), p.blocks(), p.loudness + (first + i) * (some.rank + 1) * p.blocks());
    });
  }
}

}  // namespace seaops::SEAOPS_ISA
