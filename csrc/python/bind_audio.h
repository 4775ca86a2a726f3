#pragma once

#include "arguments.h"
#include "bind_hankel.h"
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
