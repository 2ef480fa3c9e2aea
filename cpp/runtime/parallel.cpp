#include "runtime/parallel.hpp"

#include <algorithm>
#include <exception>
#include <future>
#include <vector>

namespace fewbits {
namespace {

constexpr auto check_interval = std::chrono::milliseconds(50);
constexpr double cycles_between_polls = 2e5;
// Starting and joining a thread costs about 1e5 cycles.
constexpr double cycles_per_thread = 4e5;

struct Stopped : std::exception {};

struct ThreadState {
  Cancellable* call = nullptr;
  const std::atomic<bool>* stop = nullptr;  // Set inside a parallel loop.
  double cycles = 0;
};

std::atomic<size_t> limit{1};
thread_local ThreadState state;

}  // namespace

size_t thread_limit() { return limit.load(std::memory_order_relaxed); }
void set_thread_limit(size_t count) { limit.store(std::max<size_t>(count, 1)); }

Cancellable::Cancellable(void (*check)()) : check_(check), outer_(state.call) { state.call = this; }
Cancellable::~Cancellable() { state.call = outer_; }

void Cancellable::check_if_due() {
  const auto now = std::chrono::steady_clock::now();
  if (now < due_) return;
  const bool started = due_ != decltype(due_){};
  due_ = now + check_interval;
  if (started) check_();
}

void poll(double cycles) {
  ThreadState& own = state;
  own.cycles += cycles;
  if (own.cycles < cycles_between_polls) return;
  own.cycles = 0;
  if (own.stop != nullptr && own.stop->load(std::memory_order_relaxed)) throw Stopped();
  if (own.call != nullptr) own.call->check_if_due();
}

size_t threads_for(double cycles) {
  if (cycles < 2 * cycles_per_thread || state.stop != nullptr) return 1;
  return static_cast<size_t>(
      std::min(static_cast<double>(thread_limit()), cycles / cycles_per_thread));
}

void run_on_threads(size_t tasks, size_t threads, const std::function<void(size_t)>& body) {
  std::atomic<size_t> next{0};
  std::atomic<bool> stop{false};
  std::exception_ptr failure;
  const auto guarded = [&](const auto& step) {
    const auto* outer = state.stop;
    state.stop = &stop;
    try {
      step();
    } catch (...) {
      if (!stop.exchange(true)) failure = std::current_exception();
    }
    state.stop = outer;
  };
  const auto work = [&] {
    for (size_t task = next++; task < tasks && !stop; task = next++) body(task);
  };

  std::vector<std::future<void>> workers;
  guarded([&] {
    for (size_t i = 1; i < threads; ++i) {
      workers.push_back(std::async(std::launch::async, guarded, work));
    }
    work();
    for (const auto& worker : workers) {
      while (worker.wait_for(check_interval) != std::future_status::ready) {
        poll(cycles_between_polls);
      }
    }
  });
  workers.clear();  // Joins them.
  if (failure) std::rethrow_exception(failure);
}

}  // namespace fewbits
