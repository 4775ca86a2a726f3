// Two passes over a series: one for the gates, and one that applies them.
#include <numeric>

#include "real_layers.h"

namespace seaops::SEAOPS_ISA {
namespace {

constexpr int kBlockSteps = 16;  // are summed apart, which keeps a long mean accurate and the reads in order

// `total` and `peak` have room for whole vectors.
void summarise(const ChannelAttention p, const float* series, float* total, float* peak) {
  std::fill_n(total, round_up(p.channels, kFloatLanes), 0.f);
  std::fill_n(peak, round_up(p.channels, kFloatLanes), -INFINITY);
  for_each_step<kBlockSteps>(p.length, [&](int64_t first, int steps) SEAOPS_INLINE_LAMBDA {
    for_each_step<kFloatLanes>(p.channels, [&](int64_t channel, int count) SEAOPS_INLINE_LAMBDA {
      Floats block = {}, largest = load(peak + channel);
      for (int step = 0; step < steps; ++step) {
        const Floats values = load_first(series + (first + step) * p.channels + channel, count);
        block += values, largest = values > largest ? values : largest;  // NaN reaches the gate through the mean
      }
      store(total + channel, load(total + channel) + block), store(peak + channel, largest);
    });
  });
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

void weigh(const ChannelAttention p, const float* series, const float* shortcut, const float* gates, float* to) {
  const Floats floor = splat(shortcut ? 0.f : -INFINITY);
  for (int64_t first = 0; first < p.length; first += p.pool, to += p.channels)
    for_each_step<kFloatLanes>(p.channels, [&](int64_t channel, int count) SEAOPS_INLINE_LAMBDA {
      const Floats gate = load_first(gates + channel, count);
      Floats largest = floor;
      for (int64_t step = first; step < std::min(first + p.pool, p.length); ++step) {
        const int64_t at = step * p.channels + channel;
        Floats values = load_first(series + at, count) * gate;
        if (shortcut) values += load_first(shortcut + at, count);
        largest = maximum(largest, values);
      }
      store_first(to + channel, largest, count);
    });
}

}  // namespace

ReadyLayer prepare(const ChannelAttention& p, const Context&) {
  // Several steps of few channels pass for one of many, which fills the vectors.
  const int64_t fold = p.pool == 1 && p.channels < kFloatLanes ? std::gcd(p.length, int64_t(kFloatLanes)) : 1;
  const ChannelAttention folded{p.length / fold, p.channels * fold, p.pool};
  const int64_t row = round_up(folded.channels, kFloatLanes);
  const auto apply = [=](const float* series, const float* shortcut, float* room, float* output) {
    float *const mean = room, *const peak = mean + row, *const gates = peak + row;
    std::fill_n(gates, p.channels, 1.f);
    if (p.narrow.outputs) {
      summarise(folded, series, mean, peak);
      for (int64_t i = folded.channels - 1; i >= p.channels; --i)
        mean[i - p.channels] += mean[i], peak[i - p.channels] = std::max(peak[i - p.channels], peak[i]);
      for (int64_t i = 0; i < p.channels; ++i) mean[i] /= p.length;
      find_gates(p, mean, peak, gates + row, gates);
    }
    for (int64_t i = p.channels; i < folded.channels; ++i) gates[i] = gates[i - p.channels];
    weigh(folded, series, shortcut, gates, output);
  };
  return {p.output_size(), 3 * row + p.narrow.outputs, apply};
}

}  // namespace seaops::SEAOPS_ISA
