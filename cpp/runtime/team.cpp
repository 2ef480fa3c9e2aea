#include "runtime/team.hpp"

#include <system_error>

namespace fewbits {
namespace {

// Waking a sleeping thread can take longer than a short loop does, so threads watch for a while.
template <class Condition>
void watch_briefly(const Condition& condition) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  while (!condition() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

}  // namespace

Team::~Team() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  offered_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Team::offer(size_t helpers, const std::function<void()>& work) {
  try {
    while (threads_.size() < helpers) threads_.emplace_back(&Team::serve, this);
  } catch (const std::system_error&) {
    helpers = threads_.size();  // The system allows no more, and any number can do the work.
  }
  {
    const std::scoped_lock lock(mutex_);
    work_ = &work;
    vacancies_ = helpers;
  }
  offered_.notify_all();
}

bool Team::withdraw(std::chrono::milliseconds patience) {
  const auto is_idle = [this] { return working_ == 0; };
  watch_briefly(is_idle);
  std::unique_lock lock(mutex_);
  vacancies_ = 0;
  return finished_.wait_for(lock, patience, is_idle);
}

void Team::serve() {
  const auto is_wanted = [this] { return vacancies_ > 0 || closing_; };
  while (true) {
    watch_briefly(is_wanted);
    std::unique_lock lock(mutex_);
    offered_.wait(lock, is_wanted);
    if (closing_) return;
    --vacancies_;
    ++working_;
    const std::function<void()>& work = *work_;
    lock.unlock();
    work();
    lock.lock();
    if (--working_ == 0) finished_.notify_one();
  }
}

}  // namespace fewbits
