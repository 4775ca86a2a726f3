// Each image goes through all the steps before the next begins, so what passes between them stays in the cache.
#include "real_layers.h"

namespace seaops::SEAOPS_ISA {
namespace {

// Numbers a buffer for each value but the last. One is used again as soon as no step needs what it holds.
std::vector<int> assign_buffers(const std::vector<RealChain::Step>& steps) {
  const int count = int(steps.size());
  std::vector<int> last_reader(count), held, buffers;
  for (int i = 0; i < count; ++i)
    for (const int value : {steps[i].source, steps[i].shortcut})
      if (value != RealChain::kNone) last_reader[value] = i;
  for (int value = 0; value < count; ++value) {
    int buffer = 0;
    while (buffer < int(held.size()) && last_reader[held[buffer]] >= value - 1) ++buffer;
    held.resize(std::max<int>(held.size(), buffer + 1));
    held[buffer] = value, buffers.push_back(buffer);
  }
  return buffers;
}

void interleave(const float* planes, int64_t pixels, int64_t channels, float* to) {
  for_each_step<256>(pixels, [&](int64_t first, int count) {
    for (int64_t channel = 0; channel < channels; ++channel)
      for (int64_t pixel = first; pixel < first + count; ++pixel)
        to[pixel * channels + channel] = planes[channel * pixels + pixel];
  });
}

}  // namespace

void run(const RealChain& p, const Context& context) {
  const int64_t count = p.steps.size(), input_size = p.pixels * p.channels;
  std::vector<ReadyLayer> layers;
  int64_t buffer_size = p.planar ? input_size : 0, room = 0;
  for (const RealChain::Step& step : p.steps) {
    if (!layers.empty()) buffer_size = std::max(buffer_size, layers.back().output_size);
    layers.push_back(std::visit([&](const auto& layer) { return prepare(layer, context); }, step.layer));
    room = std::max(room, layers.back().room);
  }
  const std::vector<int> buffers = assign_buffers(p.steps);
  const int64_t stride = staggered(buffer_size), output_size = layers.back().output_size;
  const int64_t stored = (1 + *std::max_element(buffers.begin(), buffers.end())) * stride;
  const int workers = workers_for(context, p.batch > 1);
  const PerWorker<float> memory(context, workers, stored + room);
  prefer_huge_pages(p.output, p.batch * output_size);

  in_parallel(workers, [&](int worker) {
    const auto buffer_of = [&](int value) { return memory[worker] + buffers[value] * stride; };
    const Range own = part_of({0, p.batch}, workers, worker);
    for (int64_t image = own.begin; image < own.end; ++image) {
      const float* const input = p.input + image * input_size;
      const auto read = [&](int value) {
        return value == RealChain::kNone ? nullptr : value == 0 && !p.planar ? input : buffer_of(value);
      };
      if (p.planar) interleave(input, p.pixels, p.channels, buffer_of(0));
      for (int i = 0; i < count; ++i)
        layers[i].apply(read(p.steps[i].source), read(p.steps[i].shortcut), memory[worker] + stored,
                        i + 1 < count ? buffer_of(i + 1) : p.output + image * output_size);
    }
  });
}

}  // namespace seaops::SEAOPS_ISA
