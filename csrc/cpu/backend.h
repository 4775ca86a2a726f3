// The CPU back end. Each .cpp file beside this one is compiled once for every instruction set, with
// SEAOPS_ISA naming the namespace that it defines its kernels in; this header picks among them at run time.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "conv_choice.h"
#include "entry_points.h"
#include "pool.h"
#include "real_chain.h"
#include "spectrogram.h"
#include "ssa_loudness.h"

// Other back ends leave these to PyTorch.
#define SEAOPS_DECLARE_CPU_ONLY                 \
  void run(const PyramidPool&, const Context&); \
  void run(const Modulus&, const Context&);     \
  void run(const RealChain&, const Context&);   \
  void run(const Spectrogram&, const Context&); \
  void run(const SsaLoudness&, const Context&);

namespace seaops {

namespace baseline {
SEAOPS_DECLARE_ENTRY_POINTS
SEAOPS_DECLARE_CPU_ONLY
}  // namespace baseline
namespace avx2 {
SEAOPS_DECLARE_ENTRY_POINTS
SEAOPS_DECLARE_CPU_ONLY
}  // namespace avx2
namespace avx512 {
SEAOPS_DECLARE_ENTRY_POINTS
SEAOPS_DECLARE_CPU_ONLY
}  // namespace avx512

namespace backend {

// Those that this processor can run, slowest first.
inline std::vector<std::string> instruction_sets() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return {"baseline"};
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512bw"))
    return {"baseline", "avx2"};
  return {"baseline", "avx2", "avx512"};
#elif defined(__aarch64__)
  return {"neon"};  // part of this architecture's baseline
#else
  return {"baseline"};
#endif
}

inline std::atomic<int> chosen_set{int(instruction_sets().size()) - 1};

template <class Parameters>
void dispatch(const Parameters& parameters, const Context& given) {
  // Small scratch is not worth the interpreter's lock and a call into torch.
  constexpr std::size_t kSmall = 1 << 20;
  std::vector<std::unique_ptr<void, decltype(&std::free)>> owned;
  Context context = given;
  context.allocate = [&](std::size_t bytes) {
    void* memory = bytes <= kSmall ? std::aligned_alloc(64, ceil_div<std::size_t>(bytes, 64) * 64) : nullptr;
    return memory ? owned.emplace_back(memory, std::free).get() : given.allocate(bytes);
  };
#if defined(__x86_64__)
  if (chosen_set == 2) return avx512::run(parameters, context);
  if (chosen_set == 1) return avx2::run(parameters, context);
#endif
  baseline::run(parameters, context);
}

inline void bind_controls(pybind11::module_& module) {
  module.def("conv_paths", [] { return kConvPathNames; });
  module.def("force_conv_path", [](int index) { forced_conv_path = index < int(kConvPathNames.size()) ? index : -1; });
  module.def("instruction_sets", instruction_sets);
  module.def("instruction_set", [] { return instruction_sets()[chosen_set]; });
  module.def("set_instruction_set", [](const std::string& name) {
    const auto sets = instruction_sets();
    const auto found = std::find(sets.begin(), sets.end(), name);
    if (found == sets.end()) {
      const pybind11::str message("this processor runs the instruction sets {}, not {!r}");
      throw pybind11::value_error(message.format(sets, name));
    }
    chosen_set = int(found - sets.begin());
  });
}

}  // namespace backend
}  // namespace seaops
