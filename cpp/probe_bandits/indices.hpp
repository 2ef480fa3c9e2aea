// Indices of the form base + scale * width, and their leader. It is looked for again only when it
// may have changed. The leader is kept apart, so a scan of the rest need not wait for its update.
#pragma once

#include <algorithm>
#include <utility>

#include "probe_bandits/kernels.hpp"
#include "probe_bandits/record.hpp"

namespace fewbits::probe_bandits {

class Indices {
 public:
  explicit Indices(size_t count)
      : bases_(round_up(count, scan_padding), -infinity), widths_(bases_.size()) {}

  void set(size_t item, double base, double width) {
    if (item == leader_) {
      base_ = base;
      width_ = width;
    } else {
      bases_[item] = base;
      widths_[item] = width;
      runner_up_ = infinity;
    }
  }

  FEWBITS_INLINE size_t leader(double scale) {
    if (scale == scale_ && index() > runner_up_) return leader_;
    const Ranking rest = probe_kernels().rank(bases_.data(), widths_.data(), scale, bases_.size());
    scale_ = scale;
    const double former = index();
    if (former > rest.first || (former == rest.first && leader_ <= rest.leader)) {
      runner_up_ = rest.first;
      return leader_;
    }
    runner_up_ = std::max(rest.second, former);
    bases_[leader_] = base_;
    widths_[leader_] = width_;
    leader_ = rest.leader;
    base_ = std::exchange(bases_[leader_], -infinity);
    width_ = std::exchange(widths_[leader_], 0);
    return leader_;
  }

  // Sets the first `count` bases to their scores, in order.
  template <class Score>
  size_t leader_by(size_t count, const Score& score) {
    for (size_t item = 0; item < count; ++item) bases_[item] = score(item);
    base_ = std::exchange(bases_[leader_], -infinity);
    runner_up_ = infinity;
    return leader(0);
  }

  [[nodiscard]] double base(size_t item) const { return item == leader_ ? base_ : bases_[item]; }

  // These describe the last leader.
  [[nodiscard]] double base() const { return base_; }
  [[nodiscard]] double bonus() const { return scale_ * width_; }
  [[nodiscard]] double margin() const { return index() - runner_up_; }

 private:
  [[nodiscard]] double index() const { return base_ + bonus(); }

  // The leader's place in these is vacant.
  std::vector<double> bases_;
  std::vector<double> widths_;
  size_t leader_ = 0;
  double base_ = -infinity;
  double width_ = 0;
  double scale_ = 0;
  double runner_up_ = infinity;  // Infinite while it is unknown.
};

}  // namespace fewbits::probe_bandits
