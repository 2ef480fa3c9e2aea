// The helper threads of one call. They wait between its parallel loops, and join when it ends.
#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/basics.hpp"

namespace fewbits {

class Team {
 public:
  Team() = default;
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  // Lets up to `helpers` threads run `work`, which must not throw. None is promised to.
  void offer(size_t helpers, const std::function<void()>& work);
  // Lets no more threads begin the work, and says whether those that did have finished.
  bool withdraw(std::chrono::milliseconds patience);
  [[nodiscard]] bool is_inherited() const { return process_ != getpid(); }

 private:
  void serve();

  pid_t process_ = getpid();
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable finished_;
  const std::function<void()>* work_ = nullptr;
  // Changed under the mutex, and watched without it.
  std::atomic<size_t> vacancies_{0};
  std::atomic<size_t> working_{0};
  std::atomic<bool> closing_{false};
};

}  // namespace fewbits
