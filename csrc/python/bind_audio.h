#pragma once

#include "arguments.h"
#include "bind_conv.h"
#include "bind_hankel.h"
#include "cpu/channel_attention.h"
#include "cpu/real_block.h"
#include "cpu/spectrogram.h"
#include "cpu/ssa_loudness.h"

namespace seaops::python {

inline void bind_audio(py::module_& module) {
  module.def("spectrogram", [](const Call& call, std::int64_t batch, std::int64_t length, int window, int hop,
                               int log_size, int bins, Tensor series, Tensor taper, Tensor power) {
    if (log_size < Spectrogram::kLeastLogSize || log_size > Spectrogram::kMostLogSize || window < 1 || hop < 1 ||
        window > length || window > 1 << log_size || bins < 1 || bins > (1 << log_size) / 2 + 1)
      throw py::value_error("a kernel expected windows that fit the series and an FFT of 64 to 65,536 points");
    Spectrogram p{batch,
                  length,
                  window,
                  hop,
                  log_size,
                  bins,
                  required<float>(series, batch * length),
                  required<float>(taper, window),
                  nullptr};
    p.power = required<float>(power, batch * p.windows() * bins);
    run(call, p);
  });
  module.def(
      "real_block", [](const Call& call, const ShapeArguments& sizes, bool planar, bool relu, float eps, Tensor input,
                       Tensor weight, Tensor mean, Tensor variance, Tensor gain, Tensor shift, Tensor output) {
        const ConvShape shape = shape_of(sizes);
        const auto of_channels = [&](Tensor tensor) { return required<float>(tensor, shape.out_channels); };
        run(call, RealBlock{shape, planar, relu, eps, required<float>(input, shape.input_size()),
                            required<float>(weight, shape.weight_size()), of_channels(mean), of_channels(variance),
                            of_channels(gain), of_channels(shift), required<float>(output, shape.output_size())});
      });
  module.def("channel_attention", [](const Call& call, std::int64_t batch, std::int64_t length, std::int64_t channels,
                                     std::int64_t hidden, std::int64_t pool, Tensor narrow, Tensor narrow_bias,
                                     Tensor widen, Tensor widen_bias, Tensor input, Tensor shortcut, Tensor output) {
    const auto linear = [](std::int64_t outputs, std::int64_t inputs, Tensor weight, Tensor bias) {
      return ChannelAttention::Linear{outputs, inputs, required<float>(weight, outputs * inputs),
                                      required<float>(bias, outputs)};
    };
    const std::int64_t size = batch * length * channels;
    run(call, ChannelAttention{batch, length, channels, pool, linear(hidden, channels, narrow, narrow_bias),
                               linear(channels, hidden, widen, widen_bias), required<float>(input, size),
                               optional<float>(shortcut, size),
                               required<float>(output, batch * ceil_div(length, pool) * channels)});
  });
  // Whether the kernel took the problem.
  module.def("ssa_loudness",
             [](const Call& call, std::int64_t batch, int length, int rows, int rank, Tensor series, Tensor loudness) {
               SsaLoudness p{{batch, length, rows, rank, required<float>(series, batch * length)}, nullptr};
               if (!is_within_limits(p.ssa) || !p.ssa.wants_exact_solver() || p.blocks() == 0) return false;
               p.loudness = required<float>(loudness, batch * (rank + 1) * p.blocks());
               run(call, p);
               return true;
             });
}

}  // namespace seaops::python
