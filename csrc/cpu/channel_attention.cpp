// One series at a time, so that the second pass over it finds it in the cache.
#include "channel_attention.h"

#include "complex_vectors.h"

namespace seaops::SEAOPS_ISA {
namespace {

constexpr int kBlockSteps = 16;  // are summed apart, which keeps a long mean accurate and the reads in order

// `mean` and `peak` have room for whole vectors.
void summarise(const ChannelAttention p, const float* series, float* mean, float* peak) {
  std::fill_n(mean, round_up(p.channels, kFloatLanes), 0.f);
  std::fill_n(peak, round_up(p.channels, kFloatLanes), -INFINITY);
  for_each_step<kBlockSteps>(p.length, [&](int64_t first, int steps) SEAOPS_INLINE_LAMBDA {
    for_each_step<kFloatLanes>(p.channels, [&](int64_t channel, int count) SEAOPS_INLINE_LAMBDA {
      Floats total = {}, largest = load(peak + channel);
      for (int step = 0; step < steps; ++step) {
        const float* const from = series + (first + step) * p.channels + channel;
        prefetch(from + 1024);
        const Floats values = load_first(from, count);
        total += values, largest = values > largest ? values : largest;  // NaN reaches the gate through the mean
      }
      store(mean + channel, load(mean + channel) + total), store(peak + channel, largest);
    });
  });
  for (int64_t channel = 0; channel < p.channels; ++channel) mean[channel] /= p.length;
}

float output_of(const ChannelAttention::Linear& layer, int64_t index, const float* inputs) {
  Floats total = {};
  for_each_step<kFloatLanes>(layer.inputs, [&](int64_t i, int count) SEAOPS_INLINE_LAMBDA {
    total += load_first(layer.weight + index * layer.inputs + i, count) * load_first(inputs + i, count);
  });
  return sum(total) + layer.bias[index];
}

void find_gates(const ChannelAttention& p, const float* mean, const float* peak, float* hidden, float* gates) {
  // The second layer is linear, so it is applied once, to the average of its two inputs.
  for (int64_t i = 0; i < p.narrow.outputs; ++i)
    hidden[i] = (std::max(output_of(p.narrow, i, mean), 0.f) + std::max(output_of(p.narrow, i, peak), 0.f)) / 2;
  for (int64_t i = 0; i < p.channels; ++i) gates[i] = 1 / (1 + std::exp(-2 * output_of(p.widen, i, hidden)));
}

void weigh(const ChannelAttention p, int64_t start, const float* gates, float* to) {
  const Floats floor = splat(p.shortcut ? 0.f : -INFINITY);
  for (int64_t first = 0; first < p.length; first += p.pool, to += p.channels)
    for_each_step<kFloatLanes>(p.channels, [&](int64_t channel, int count) SEAOPS_INLINE_LAMBDA {
      const Floats gate = load_first(gates + channel, count);
      Floats largest = floor;
      for (int64_t step = first; step < std::min(first + p.pool, p.length); ++step) {
        const int64_t at = start + step * p.channels + channel;
        Floats values = load_first(p.input + at, count) * gate;
        if (p.shortcut) prefetch(p.shortcut + at + 1024), values += load_first(p.shortcut + at, count);
        largest = maximum(largest, values);
      }
      store_first(to + channel, largest, count);
    });
}

}  // namespace

void run(const ChannelAttention& p, const Context& context) {
  const int workers = workers_for(context, p.batch > 1);
  const int64_t room = round_up(p.channels, kFloatLanes);
  const PerWorker<float> memory(context, workers, 3 * room + p.narrow.outputs);
  prefer_huge_pages(p.output, p.batch * p.pooled() * p.channels);
  in_parallel(workers, [&](int worker) {
    float *const mean = memory[worker], *const peak = mean + room, *const gates = peak + room;
    const Range own = part_of({0, p.batch}, workers, worker);
    for (int64_t index = own.begin; index < own.end; ++index) {
      const int64_t start = index * p.length * p.channels;
      summarise(p, p.input + start, mean, peak);
      find_gates(p, mean, peak, gates + room, gates);
      weigh(p, start, gates, p.output + index * p.pooled() * p.channels);
    }
  });
}

}  // namespace seaops::SEAOPS_ISA
