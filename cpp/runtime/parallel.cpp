#include "runtime/parallel.hpp"

#include <algorithm>
#include <exception>
#include <tuple>
#include <utility>

#include "runtime/team.hpp"

namespace fewbits {
namespace {

constexpr auto check_interval = std::chrono::milliseconds(50);
constexpr double cycles_between_polls = 2e5;
// The least work that repays starting a thread, and handing work to one that waits.
constexpr double cycles_per_new_thread = 4e5;
constexpr double cycles_per_waiting_thread = 1e4;

struct Stopped : std::exception {};

struct ThreadState {
  Call* call = nullptr;
  const std::atomic<bool>* stop = nullptr;  // Set inside a parallel loop.
  double cycles = 0;
};

std::atomic<size_t> limit{1};
thread_local ThreadState state;

// A signal handler may fork between loops. The child would wait for ever for threads it lacks.
void abandon_if_inherited(std::unique_ptr<Team>& team) {
  if (team && team->is_inherited()) std::ignore = team.release();
}

}  // namespace

size_t thread_limit() { return limit.load(std::memory_order_relaxed); }
void set_thread_limit(size_t count) { limit.store(std::max<size_t>(count, 1)); }

Call::Call(std::function<void()> check) : check_(std::move(check)), outer_(state.call) {
  state.call = this;
  // Calls within a call borrow its threads, unless those are in a loop.
  if (outer_ != nullptr && state.stop == nullptr) team_ = std::move(outer_->team_);
}

Call::~Call() {
  abandon_if_inherited(team_);
  if (outer_ != nullptr && state.stop == nullptr) outer_->team_ = std::move(team_);
  state.call = outer_;
}

Team& Call::team() {
  abandon_if_inherited(team_);
  if (!team_) team_ = std::make_unique<Team>();
  return *team_;
}

void Call::check_if_due() {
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
  if (cycles < 2 * cycles_per_waiting_thread) return 1;
  const ThreadState& own = state;
  if (own.stop != nullptr || own.call == nullptr) return 1;
  const double share = own.call->has_team() ? cycles_per_waiting_thread : cycles_per_new_thread;
  return static_cast<size_t>(std::clamp(cycles / share, 1.0, static_cast<double>(thread_limit())));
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
  const std::function<void()> work = [&] {
    guarded([&] {
      for (size_t task = next++; task < tasks && !stop; task = next++) body(task);
    });
  };

  Team& team = state.call->team();
  team.offer(threads - 1, work);
  work();
  while (!team.withdraw(check_interval)) guarded([] { poll(cycles_between_polls); });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace fewbits
