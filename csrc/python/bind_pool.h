#pragma once

#include "arguments.h"
#include "cpu/pool.h"

namespace seaops::python {

inline void bind_pool(py::module_& module) {
  using std::int64_t;
  module.def("pyramid_pool", [](const Call& call, int64_t batch, int64_t channels, int64_t height, int64_t width,
                                Tensor input, Tensor output) {
    const int64_t outputs = ceil_div<int64_t>(height, 2) * ceil_div<int64_t>(width, 2);
    run(call, PyramidPool{batch, height, width, channels, required<float>(input, batch * channels * height * width),
                          required<float>(output, batch * channels * outputs)});
  });
  module.def("modulus", [](const Call& call, int64_t size, Tensor input, Tensor output) {
    run(call, Modulus{size, required<Complex>(input, size), required<float>(output, size)});
  });
}

}  // namespace seaops::python
