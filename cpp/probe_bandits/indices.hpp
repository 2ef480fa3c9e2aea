// Indices of the form base + scale * width, and their leader. It is looked for again only when it
// may have changed.
#pragma once

#include "probe_bandits/kernels.hpp"
#include "probe_bandits/record.hpp"

namespace fewbits::probe_bandits {

class Indices {
 public:
  explicit Indices(size_t count)
      : bases_(round_up(count, scan_padding), -infinity), widths_(bases_.size()) {}

  void set(size_t item, double base, double width) {
    bases_[item] = base;
    widths_[item] = width;
    is_ranked_ = is_ranked_ && item == ranking_.leader && margin() > 0;
  }

  size_t leader(double scale) {
    if (!is_ranked_ || scale != scale_) {
      ranking_ = probe_kernels().rank(bases_.data(), widths_.data(), scale, bases_.size());
      scale_ = scale;
      is_ranked_ = true;
    }
    return ranking_.leader;
  }

  // Sets the first `count` bases to their scores, in order.
  template <class Score>
  size_t leader_by(size_t count, const Score& score) {
    for (size_t item = 0; item < count; ++item) bases_[item] = score(item);
    is_ranked_ = false;
    return leader(0);
  }

  [[nodiscard]] double base(size_t item) const { return bases_[item]; }

  // These describe the last leader.
  [[nodiscard]] double base() const { return bases_[ranking_.leader]; }
  [[nodiscard]] double bonus() const { return scale_ * widths_[ranking_.leader]; }
  [[nodiscard]] double margin() const { return (base() + bonus()) - ranking_.runner_up; }

 private:
  std::vector<double> bases_;
  std::vector<double> widths_;
  Ranking ranking_{};
  double scale_ = 0;
  bool is_ranked_ = false;
};

}  // namespace fewbits::probe_bandits
