// How much bad news the chosen pair can take and still be chosen.
#pragma once

#include <algorithm>

#include "probe_bandits/record.hpp"

namespace fewbits::probe_bandits {

// The pair is chosen as long as rounds are left and neither reserve is negative. By default none
// is.
struct Lead {
  double rounds = 0;
  // Each reward adds its excess over `par` to this reserve.
  double action_reserve = 0;
  double par = 0;
  // Each round adds `allowance` to this one, less the reward's squared deviation from `centre`.
  double probe_reserve = 0;
  double allowance = 0;
  double centre = 0;
};

// The rewards that a pair has had since it took a lead, and what they leave of that.
class Streak {
 public:
  explicit Streak(const Lead& lead) : lead_(lead), drag_(lead.par - lead.centre) {}

  [[nodiscard]] double rounds_left() const { return lead_.rounds - count_; }
  [[nodiscard]] double action_reserve() const { return sum_ - least_sum(); }
  [[nodiscard]] double probe_reserve() const { return most_squares() - squares_; }
  [[nodiscard]] bool holds() const {
    return count_ < lead_.rounds && sum_ >= least_sum() && squares_ <= most_squares();
  }

  // Whether a lead that holds does so throughout the block, whatever rewards it sums up. By
  // Cauchy-Schwarz, their partial sums fall by at most (fall + sqrt(fall^2 + count squares)) / 2.
  [[nodiscard]] bool survives(const Block& rewards) const {
    const double left = action_reserve() - rewards.count * (lead_.par - rewards.mean);
    return rewards.count <= rounds_left() && left >= 0 &&
           rewards.count * rewards.squares <= 4 * action_reserve() * left &&
           squares_of(rewards) <= probe_reserve();
  }

  void add(const Block& rewards) {
    count_ += rewards.count;
    sum_ += rewards.count * (rewards.mean - lead_.centre);
    squares_ += squares_of(rewards);
  }

  [[nodiscard]] Block rewards() const {
    const double offset = sum_ / count_;
    return {count_, lead_.centre + offset, std::max(squares_ - sum_ * offset, 0.0)};
  }

 private:
  [[nodiscard]] double least_sum() const { return count_ * drag_ - lead_.action_reserve; }
  [[nodiscard]] double most_squares() const {
    return lead_.probe_reserve + count_ * lead_.allowance;
  }
  [[nodiscard]] double squares_of(const Block& rewards) const {
    const double deviation = rewards.mean - lead_.centre;
    return rewards.squares + rewards.count * deviation * deviation;
  }

  Lead lead_;
  double drag_;
  // Measured from the lead's centre.
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

}  // namespace fewbits::probe_bandits
