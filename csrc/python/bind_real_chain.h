#pragma once

#include "arguments.h"
#include "bind_conv.h"
#include "cpu/real_chain.h"

namespace seaops::python {

// A step's source, shortcut, tensors and settings.
using StepArguments = std::tuple<int, int, std::vector<Tensor>, py::tuple>;

inline RealBlock block_of(const std::vector<Tensor>& state, const py::tuple& settings) {
  const auto [sizes, relu, eps] = settings.cast<std::tuple<ShapeArguments, bool, float>>();
  const ConvShape shape = shape_of(sizes);
  const auto of_channels = [&](int index) { return required<float>(state[index], shape.out_channels); };
  const float* const weight = required<float>(state[0], shape.weight_size());
  return {shape, relu, eps, weight, of_channels(1), of_channels(2), of_channels(3), of_channels(4)};
}

inline ChannelAttention attention_of(const std::vector<Tensor>& state, const py::tuple& settings) {
  const auto [length, channels, pool, hidden] = settings.cast<std::array<std::int64_t, 4>>();
  if (state.empty()) return {length, channels, pool, {}, {}};
  const auto linear = [&](std::int64_t outputs, std::int64_t inputs, int index) {
    return ChannelAttention::Linear{outputs, inputs, required<float>(state.at(index), outputs * inputs),
                                    required<float>(state.at(index + 1), outputs)};
  };
  return {length, channels, pool, linear(hidden, channels, 0), linear(channels, hidden, 2)};
}

inline void bind_real_chain(py::module_& module) {
  module.def("real_chain", [](const Call& call, std::int64_t batch, std::int64_t pixels, std::int64_t channels,
                              bool planar, const std::vector<StepArguments>& steps, Tensor input, Tensor output) {
    RealChain p{batch, pixels, channels, planar};
    std::vector<std::int64_t> sizes{pixels * channels};
    for (const auto& [source, shortcut, state, settings] : steps) {
      const auto add = [&, source = source, shortcut = shortcut](const auto& layer) {
        if (sizes.at(source) != layer.input_size() ||
            (shortcut != RealChain::kNone && sizes.at(shortcut) != layer.input_size()))
          throw py::value_error("a kernel expected steps whose sizes fit together");
        p.steps.push_back({layer, source, shortcut}), sizes.push_back(layer.output_size());
      };
      state.size() == 5 ? add(block_of(state, settings)) : add(attention_of(state, settings));
    }
    if (p.steps.empty()) throw py::value_error("a kernel expected at least one step");
    p.input = required<float>(input, batch * sizes.front()), p.output = required<float>(output, batch * sizes.back());
    run(call, p);
  });
}

}  // namespace seaops::python
