// Parallel loops and cancellation. Threads start and join within a call, so fork is safe.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>

#include "runtime/basics.hpp"

namespace fewbits {

size_t thread_limit();
void set_thread_limit(size_t count);

class Team;

// One call from the user: it owns the helper threads, and while it lives `poll` on its thread
// runs `check` about every 50 ms. `check` throws to cancel.
class Call {
 public:
  explicit Call(std::function<void()> check);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  void check_if_due();
  [[nodiscard]] bool has_team() const { return team_ != nullptr; }
  Team& team();

 private:
  std::function<void()> check_;
  std::chrono::steady_clock::time_point due_;
  std::unique_ptr<Team> team_;
  Call* outer_;  // A signal handler may itself call the core.
};

// Throws if the call was cancelled. `cycles` is a rough count of the work since the last poll:
// the clock is read only now and then.
void poll(double cycles);

// Runs body(0), ..., body(count - 1) on this thread, and polls. Its own copy of the body keeps
// what that captures by value in registers.
template <class Body>
FEWBITS_INLINE void for_each_polled(size_t count, double cycles_each, Body body) {
  constexpr size_t piece = size_t{1} << 16;
  for (size_t first = 0; first < count; first += piece) {
    const size_t end = smaller(count, first + piece);
    for (size_t i = first; i < end; ++i) body(i);
    poll(cycles_each * real(end - first));
  }
}

// How many threads a job of about this many cycles deserves; one inside a parallel loop or
// outside a Call.
size_t threads_for(double cycles);

void run_on_threads(size_t tasks, size_t threads, const std::function<void(size_t)>& body);

// Runs body(0), ..., body(tasks - 1), which poll. The first exception cancels the rest.
template <class Body>
void parallel_for(size_t tasks, size_t threads, const Body& body) {
  if (threads > 1 && tasks > 1) return run_on_threads(tasks, smaller(threads, tasks), body);
  for (size_t task = 0; task < tasks; ++task) body(task);
}

// Runs body(first, count) over [0, total) in pieces of at most `piece` items.
template <class Body>
void parallel_pieces(size_t total, size_t piece, double cycles_per_item, const Body& body) {
  const size_t threads = threads_for(cycles_per_item * static_cast<double>(total));
  // Neighbouring pieces go to one thread: two that touch one fresh page wait for each other.
  const size_t run = piece * ceil_div(ceil_div(total + 1, piece), 4 * threads);
  parallel_for(ceil_div(total, run), threads, [&](size_t task) {
    const size_t end = smaller(total, (task + 1) * run);
    for (size_t first = task * run; first < end; first += piece) {
      const size_t count = smaller(piece, end - first);
      body(first, count);
      poll(cycles_per_item * static_cast<double>(count));
    }
  });
}

}  // namespace fewbits
