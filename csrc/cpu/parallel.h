// How work is shared among threads. A result may depend on their number, but never on their timing.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "common.h"
#include "huge_pages.h"

namespace seaops::SEAOPS_ISA {

using std::int64_t;

struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
  bool contains(int64_t i) const { return i >= begin && i < end; }
  bool empty() const { return end <= begin; }
  Range moved(int64_t distance) const { return {begin + distance, end + distance}; }
};

inline Range overlap(Range a, Range b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

inline Range hull(Range a, Range b) {
  return a.empty() ? b : Range{std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

inline int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }

// Room for `floats` in an odd number of cache lines, so that several such stretches spread over the cache's sets.
inline int64_t staggered(int64_t floats) { return round_up(floats, 16) | 16; }

// One of `parts` nearly equal parts of `whole`, each a multiple of `unit` long but for the last.
inline Range part_of(Range whole, int64_t parts, int64_t index, int64_t unit = 1) {
  const int64_t units = ceil_div(whole.size(), unit);
  const auto edge = [&](int64_t i) { return std::min(whole.end, whole.begin + units * i / parts * unit); };
  return {edge(index), edge(index + 1)};
}

// Calls body(block) on nearly equal blocks of `whole`, none longer than `limit`, a multiple of `unit`.
template <class Body>
void for_each_block(Range whole, int64_t limit, int64_t unit, Body body) {
  const int64_t blocks = ceil_div(whole.size(), limit);
  for (int64_t index = 0; index < blocks; ++index) body(part_of(whole, blocks, index, unit));
}

// All of torch's threads or one: OpenMP ends and starts threads whenever a team changes its size.
inline int workers_for(const Context& context, bool worth_waking) { return worth_waking ? context.threads : 1; }

// Calls body(worker) for each worker. It must not throw, so it must not allocate.
template <class Body>
void in_parallel(int workers, Body body) {
  if (workers == 1) return body(0);
#pragma omp parallel for num_threads(workers) schedule(static, 1)
  for (int worker = 0; worker < workers; ++worker) body(worker);
}

// Numbered tasks, of which each worker has a share. With `helping`, one that has done its own goes on with those that
// the others have not begun. That is only for tasks whose results do not depend on who does them.
class Tasks {
 public:
  Tasks(int64_t count, int workers, bool helping) : count_(count), helping_(helping), begun_(workers) {}

  // Each worker calls this once.
  template <class Body>
  void for_each(int worker, Body body) {
    const int workers = int(begun_.size());
    for (int turn = 0; turn < (helping_ ? workers : 1); ++turn) {
      const int owner = (worker + turn) % workers;
      const Range share = part_of({0, count_}, workers, owner);
      for (int64_t task; (task = share.begin + begun_[owner].count++) < share.end;) body(task);
    }
  }

 private:
  struct alignas(64) Counter {
    std::atomic<int64_t> count{0};
  };

  int64_t count_;
  bool helping_;
  std::vector<Counter> begun_;
};

// The same amount of scratch memory for each worker, in cache lines of its own.
template <class T>
class PerWorker {
 public:
  PerWorker(const Context& context, int workers, int64_t count)
      : stride_(round_up(count, 64)), data_(count ? context.scratch<T>(workers * stride_) : nullptr) {
    prefer_huge_pages(data_, workers * stride_);
  }

  T* operator[](int worker) const { return data_ + worker * stride_; }

 private:
  int64_t stride_;
  T* data_;
};

}  // namespace seaops::SEAOPS_ISA
