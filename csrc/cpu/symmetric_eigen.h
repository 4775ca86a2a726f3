// Small symmetric eigenproblems: Householder reflections to a tridiagonal matrix, then QR steps with Wilkinson's shift.
#pragma once

#include <algorithm>
#include <cfloat>

#include "hankel.h"
#include "simd.h"

namespace seaops::SEAOPS_ISA {

// Rows are whole vectors, zero past the matrix.
class SymmetricEigen {
 public:
  SymmetricEigen(const Eigenproblem& problem, int size)
      : a_(problem),
        size_(size),
        width_(ceil_div(size, kDoubleLanes) * kDoubleLanes),
        diagonal_(problem.work),
        beside_(diagonal_ + width_),
        product_(beside_ + width_),
        cosines_(product_ + width_),
        sines_(cosines_ + width_),
        rotations_(sines_ + width_) {}

  __attribute__((noinline)) bool solve(int count) {
    const double trace = normalise();
    tridiagonalise();
    if (!diagonalise()) return false;
    for (int i = 0; i < count; ++i) {
      const int best = int(std::max_element(diagonal_ + i, diagonal_ + size_) - diagonal_);
      std::swap(diagonal_[i], diagonal_[best]);
      if (best != i) std::swap_ranges(vector(i), vector(i) + width_, vector(best));
      a_.values[i] = diagonal_[i] * trace;
    }
    for (int k = size_ - 3; k >= 0; --k)
      for (int i = 0; i < count; ++i) add(vector(i), -dot(vector(i), row(k)), row(k));
    for (int j = 0; j < size_; ++j)
      for (int i = 0; i < count; ++i) a_(j, i) = vector(i)[j];
    return true;
  }

 private:
  static constexpr double kRounding = DBL_EPSILON / 16;  // of the trace
  static constexpr int kMaxStepsPerValue = 30;           // each takes about two

  double* row(int index) const { return &a_(index, 0); }
  double* vector(std::int64_t index) const { return rotations_ + index * width_; }

  double dot(const double* a, const double* b) const {
    Doubles total{};
    for (int j = 0; j < width_; j += kDoubleLanes) total += load(a + j) * load(b + j);
    return sum(total);
  }

  void add(double* target, double factor, const double* source) const {
    for (int j = 0; j < width_; j += kDoubleLanes) store(target + j, load(target + j) + factor * load(source + j));
  }

  // Fills in the lower triangle, and scales the trace to one. Returns what it was.
  double normalise() {
    double trace = 0;
    for (int i = 0; i < size_; ++i) trace += a_(i, i);
    const double scale = 1 / trace;
    for (int i = 0; i < size_; ++i) {
      for (int j = i; j < size_; ++j) a_(j, i) = a_(i, j) *= scale;
      std::fill(row(i) + size_, row(i) + width_, 0);
    }
    return trace;
  }

  // Row k becomes the vector v of its reflection I - v v^T.
  void tridiagonalise() {
    for (int k = 0; k < size_; ++k) {
      double* v = row(k);
      diagonal_[k] = v[k];
      beside_[k] = k + 1 < size_ ? v[k + 1] : 0;
      if (k + 2 >= size_) continue;
      std::fill(v, v + k + 1, 0);
      const double norm = std::sqrt(dot(v, v)), lead = v[k + 1];
      const double scale = norm > kRounding ? 1 / std::sqrt(norm * (norm + std::abs(lead))) : 0;
      beside_[k] = -std::copysign(norm, lead);
      v[k + 1] -= beside_[k];
      for (int j = 0; j < width_; j += kDoubleLanes) store(v + j, load(v + j) * scale);

      for (int j = 0; j < width_; j += kDoubleLanes) {
        Doubles total{};
        for (int i = k + 1; i < size_; ++i) total += v[i] * load(row(i) + j);
        store(product_ + j, total);
      }
      add(product_, -dot(product_, v) / 2, v);
      for (int j = (k + 1) / kDoubleLanes * kDoubleLanes; j < width_; j += kDoubleLanes) {
        const Doubles v_part = load(v + j), product_part = load(product_ + j);
        for (int i = k + 1; i < size_; ++i)
          store(row(i) + j, load(row(i) + j) - (v[i] * product_part + product_[i] * v_part));
      }
    }
  }

  // A coupling under the rounding of its neighbours cannot shrink: where they are equal, the shift is lost in them.
  bool is_coupled(int k) const {
    return std::abs(beside_[k]) > kRounding + DBL_EPSILON * (std::abs(diagonal_[k]) + std::abs(diagonal_[k + 1]));
  }

  // Returns whether it converged, to finite values.
  bool diagonalise() {
    std::fill(vector(0), vector(size_), 0);
    for (int i = 0; i < size_; ++i) vector(i)[i] = 1;
    for (int last = size_ - 1, steps = 0; last > 0;) {
      int first = last;
      while (first > 0 && is_coupled(first - 1)) --first;
      if (first == last)
        --last;
      else if (++steps > kMaxStepsPerValue * size_)
        return false;
      else
        shifted_step(first, last);
    }
    return std::all_of(diagonal_, diagonal_ + size_, [](double value) { return std::isfinite(value); });
  }

  // Each rotation turns a pivot and the coupling under it into their radius. Times the radii before it, a pivot is a
  // leading minor of the shifted matrix, and those follow from each other without waiting for a root or a quotient.
  void shifted_step(int first, int last) {
    double *d = diagonal_, *e = beside_;
    const double half_gap = (d[last - 1] - d[last]) / 2, square = e[last - 1] * e[last - 1];
    const double shift =
        d[last] - square / (half_gap + std::copysign(std::sqrt(half_gap * half_gap + square), half_gap));
    double minor = d[first] - shift, earlier_minor = 1, corner = minor, s = 0;
    double radii = 1, radii_squared = 1, inverse = 1;  // the product of the radii so far
    for (int k = first; k < last; ++k) {
      if (radii_squared < 0x1p-600)  // a radius is over kRounding, and below 2
        minor *= 0x1p300, earlier_minor *= 0x1p300, radii *= 0x1p300, radii_squared *= 0x1p600, inverse *= 0x1p-300;
      const double coupling = e[k] * radii, earlier_inverse = inverse;
      radii_squared = minor * minor + e[k] * e[k] * radii_squared;
      radii = std::sqrt(radii_squared), inverse = radii * (1 / radii_squared);
      const double c = minor * inverse, next_minor = (d[k + 1] - shift) * minor - e[k] * e[k] * earlier_minor;
      if (k > first) e[k - 1] = s * (radii * earlier_inverse);
      s = coupling * inverse;
      earlier_minor = std::exchange(minor, next_minor);
      const double next_corner = c * (minor * inverse);
      d[k] = d[k + 1] + (corner - next_corner);
      corner = next_corner;
      cosines_[k] = c, sines_[k] = s;
    }
    d[last] = corner + shift;
    e[last - 1] = s * (minor * inverse);
    rotate_vectors(first, last);
  }

  void rotate_vectors(int first, int last) {
    for (int j = 0; j < width_; j += kDoubleLanes) {
      Doubles top = load(vector(first) + j);
      for (int k = first; k < last; ++k) {
        const Doubles bottom = load(vector(k + 1) + j);
        const double c = cosines_[k], s = sines_[k];
        store(vector(k) + j, c * top + s * bottom);
        top = c * bottom - s * top;
      }
      store(vector(last) + j, top);
    }
  }

  const Eigenproblem a_;
  const int size_, width_;
  double *const diagonal_, *const beside_, *const product_, *const cosines_, *const sines_, *const rotations_;
};

}  // namespace seaops::SEAOPS_ISA
