// A function of a count, worked out once for each small count: where there are many probes, most
// have one of a few degrees of freedom.
#pragma once

#include <array>

#include "runtime/basics.hpp"

namespace fewbits::probe_bandits {

template <class Function>
class ByCount {
 public:
  // NOLINTNEXTLINE(*-member-init): clearing the values would take longer than a small refresh.
  explicit ByCount(Function function) : function_(function) {}

  double operator()(double count) {
    if (count >= real(word_bits)) return function_(count);
    const auto place = static_cast<uint32_t>(count);
    if ((known_ >> place & 1) == 0) {
      values_[place] = function_(count);
      known_ |= uint64_t{1} << place;
    }
    return values_[place];
  }

 private:
  Function function_;
  uint64_t known_ = 0;
  std::array<double, word_bits> values_;
};

}  // namespace fewbits::probe_bandits
