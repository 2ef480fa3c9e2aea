// What an experiment has shown so far, and the pair that it supports.
#pragma once

#include <optional>

#include "probe_bandits/estimates.hpp"

namespace fewbits::probe_bandits {

// What is unknown is NaN.
struct Findings {
  Findings(const Record& record, const Estimates& estimates);

  // None until there is an estimate to choose by, where there is a choice.
  [[nodiscard]] std::optional<Pair> recommendation(const Record& record) const;

  std::vector<double> means;
  std::vector<double> errors;
  std::vector<double> variances;
};

}  // namespace fewbits::probe_bandits
