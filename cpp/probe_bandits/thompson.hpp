// The rules that draw from a posterior.
#pragma once

#include "probe_bandits/estimates.hpp"
#include "random/stream.hpp"

namespace fewbits::probe_bandits {

// It keeps each action's posterior, since a round changes only one.
class Thompson {
 public:
  Thompson(size_t actions, double exploration);

  void update_action(const Record& record, const Estimates& estimates, size_t action);
  Pair choose(const Record& record, random::Stream stream);

 private:
  double exploration_;
  std::vector<double> means_;
  std::vector<double> spreads_;
  std::vector<double> normals_;
};

Pair flat_thompson(const Record& record, double exploration, random::Stream stream);

}  // namespace fewbits::probe_bandits
