// Loops over a simulation's replicates, on threads, with polling and a count of those finished.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>

#include "random/stream.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::random {

// `cycles` is a rough cost of one replicate, and never changes a draw. A body that can run for
// more than a few milliseconds calls `poll` itself.
class Replicates {
 public:
  Replicates(const Key& key, uint64_t start, size_t count)
      : key_(key), start_(start), count_(count) {}

  [[nodiscard]] size_t count() const { return count_; }
  [[nodiscard]] size_t finished() const { return finished_->load(std::memory_order_relaxed); }

  // Removes the replicates whose numbers are below `number`, and returns them. Both parts share
  // one count of those finished.
  Replicates take_before(uint64_t number) {
    Replicates early = *this;
    early.count_ = std::clamp(number, start_, start_ + count_) - start_;
    start_ += early.count_;
    count_ -= early.count_;
    return early;
  }

  // Rows count from 0 within this batch.
  [[nodiscard]] Stream stream(size_t row) const { return {key_, start_ + row}; }

  // Runs body(stream, row) for each replicate.
  template <class Body>
  void for_each(double cycles, const Body& body) {
    for_each_piece(1, cycles, [&](size_t first, size_t count) {
      for (size_t row = first; row < first + count; ++row) {
        Stream own = stream(row);
        body(own, row);
      }
    });
  }

  // Runs body(streams, first row, rows) for each block. The last block's spare lanes hold streams
  // too, whose results are to be ignored.
  template <class Body>
  void for_each_block(double cycles, const Body& body) {
    for_each_piece(block_lanes, cycles, [&](size_t first, size_t count) {
      for (size_t row = first; row < first + count; row += block_lanes) {
        StreamBlock streams;
        for (size_t lane = 0; lane < block_lanes; ++lane) stream(row + lane).save(streams, lane);
        body(streams, row, smaller(block_lanes, first + count - row));
      }
    });
  }

  // Runs body(first row, rows) on pieces that are multiples of `granule`: for a body that reuses
  // its work space between replicates.
  template <class Body>
  void for_each_piece(size_t granule, double cycles, const Body& body) {
    cycles = std::max(cycles, 1.0);
    const size_t piece = round_up(static_cast<size_t>(cycles_per_piece / cycles) + 1, granule);
    const size_t threads = threads_for(cycles * static_cast<double>(count_));
    parallel_for(ceil_div(count_, piece), threads, [&](size_t task) {
      const size_t rows = smaller(piece, count_ - task * piece);
      body(task * piece, rows);
      finished_->fetch_add(rows, std::memory_order_relaxed);
      poll(cycles * static_cast<double>(rows));
    });
  }

 private:
  static constexpr double cycles_per_piece = 4e5;

  Key key_;
  uint64_t start_;
  size_t count_;
  std::shared_ptr<std::atomic<size_t>> finished_ = std::make_shared<std::atomic<size_t>>(0);
};

}  // namespace fewbits::random
