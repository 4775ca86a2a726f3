#pragma once

#include "arguments.h"
#include "cpu/spectrogram.h"

namespace seaops::python {

inline void bind_spectrogram(py::module_& module) {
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
}

}  // namespace seaops::python
