#include "linalg/schedule.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <tuple>
#include <vector>

#include "runtime/parallel.hpp"

namespace fewbits {
namespace {

// Cores may not share a cache, so each thread owns a run of blocks, and takes another's only when
// it has nothing to do. Any one thread can finish the work alone.
class Schedule {
 public:
  Schedule(const LookAhead& work, size_t threads)
      : work_(work), threads_(threads), blocks_(work.blocks) {
    for (size_t i = 0; i < blocks_.size(); ++i) blocks_[i].owner = i * threads / blocks_.size();
  }

  void serve(size_t thread) {
    std::unique_lock lock(mutex_);
    while (!has_ended()) {
      const std::optional<size_t> index = choose(thread);
      if (!index) {
        await_progress(lock);
        continue;
      }
      const size_t turn = blocks_[*index].turn;
      const bool factors = turn == *index;
      const size_t end = factors ? *index + 1 : end_of_group(*index, thread);
      const std::span group = std::span(blocks_).subspan(*index, end - *index);
      for (Block& block : group) block = {turn, thread, true};
      lock.unlock();
      factors ? work_.factor(turn) : work_.apply(turn, *index, end);
      lock.lock();
      for (Block& block : group) block = {turn + 1, thread, false};
      if (factors) ++factored_;
      ++progress_;
    }
  }

 private:
  struct Block {
    size_t turn = 0;  // The next that it takes part in.
    size_t owner = 0;
    bool is_busy = false;

    bool operator==(const Block&) const = default;
  };

  [[nodiscard]] bool has_ended() const {
    return factored_ == work_.turns &&
           std::all_of(blocks_.begin() + static_cast<ptrdiff_t>(factored_), blocks_.end(),
                       [&](const Block& block) { return block.turn == work_.turns; });
  }

  [[nodiscard]] std::optional<size_t> choose(size_t thread) const {
    // The oldest of its own work, or of another's the nearest to its own. Factoring comes first.
    const auto cost = [&](size_t i) {
      const Block& block = blocks_[i];
      const size_t age = block.turn == i ? 0 : block.turn + 1;
      return std::tuple(block.owner != thread, age, block.owner < thread ? blocks_.size() - i : i);
    };
    std::optional<size_t> best;
    for (size_t i = factored_; i < blocks_.size(); ++i) {
      const Block& block = blocks_[i];
      const bool is_ready =
          !block.is_busy && (block.turn < factored_ || (i == factored_ && i < work_.turns));
      if (is_ready && (!best || cost(i) < cost(*best))) best = i;
    }
    return best;
  }

  // Neighbours go together, since each product packs the multipliers anew; but the next stretch
  // must not wait for others.
  [[nodiscard]] size_t end_of_group(size_t first, size_t thread) const {
    const Block like{blocks_[first].turn, thread, false};
    size_t end = first + 1;
    if (first == factored_ || blocks_[first] != like) return end;
    // A long group would leave the others waiting for its end.
    const size_t most = std::max<size_t>(3, (blocks_.size() - factored_) / (4 * threads_));
    while (end < smaller(work_.turns, first + most) && blocks_[end] == like) ++end;
    return end;
  }

  void await_progress(std::unique_lock<std::mutex>& lock) const {
    const size_t seen = progress_;
    lock.unlock();
    while (progress_ == seen) {
      std::this_thread::yield();
      poll(1000);
    }
    lock.lock();
  }

  const LookAhead& work_;
  size_t threads_;
  std::mutex mutex_;
  std::vector<Block> blocks_;
  size_t factored_ = 1;
  std::atomic<size_t> progress_{0};  // Changed under the mutex, and watched without it.
};

}  // namespace

void run_ahead(const LookAhead& work, size_t threads) {
  Schedule schedule(work, threads);
  parallel_for(threads, threads, [&](size_t thread) { schedule.serve(thread); });
}

}  // namespace fewbits
