#pragma once

#include "arguments.h"
#include "hankel.h"

namespace seaops::python {

inline bool is_within_limits(const Hankel& problem) {
  constexpr int kLongestSeries = 1 << 28, kHighestRank = 1 << 12;  // so that an int can index one series' work
  if (problem.batch < 1 || problem.rank < 1 || problem.rank > problem.rows || problem.rows > problem.columns())
    throw py::value_error("a kernel expected a batch of series, and 1 <= rank <= rows <= columns");
  return problem.length <= kLongestSeries && problem.rank <= kHighestRank;
}

// Whether the back end took the problem.
inline bool solve_hankel(const Call& call, Hankel problem) {
  if (!is_within_limits(problem)) return false;
  bool declined = false;
  problem.declined = &declined;
  if (problem.wants_exact_solver())
    run(call, HankelExact{problem});
  else
    run(call, HankelKrylov{problem});
  return !declined;
}

inline void bind_hankel(py::module_& module) {
  module.def("ssa", [](const Call& call, std::int64_t batch, int length, int rows, int rank, Tensor series,
                       Tensor components, Tensor residual) {
    return solve_hankel(call, {batch, length, rows, rank, required<float>(series, batch * length),
                               required<float>(components, batch * rank * length), nullptr, nullptr, nullptr,
                               required<float>(residual, batch), nullptr});
  });
  module.def("hankel_svd", [](const Call& call, std::int64_t batch, int length, int rows, int rank, Tensor series,
                              Tensor left, Tensor values, Tensor right, Tensor residual) {
    return solve_hankel(
        call, {batch, length, rows, rank, required<float>(series, batch * length), nullptr,
               required<float>(left, batch * rank * rows), required<float>(values, batch * rank),
               required<float>(right, batch * rank * (length - rows + 1)), required<float>(residual, batch), nullptr});
  });
}

}  // namespace seaops::python
