// What a fitted model says of given cells.
#pragma once

#include <span>

#include "onebit/records.hpp"

namespace fewbits::onebit {

enum class Answer : uint8_t { logit, probability, deviation };

// The mean of the link over a normal law; approximate for the logistic, unless the variance is 0.
double probability(Link link, double mean, double variance);

// The positions of a query's rows or columns. A step of 0 repeats one.
struct Keys {
  const int64_t* positions;
  size_t step;

  [[nodiscard]] size_t at(size_t i) const { return static_cast<size_t>(positions[i * step]); }
};

// One side of a model: its records, and each position's slot among them.
struct Factors {
  Records records;
  std::span<const uint32_t> slots;

  // Throws std::out_of_range if there is none.
  [[nodiscard]] const float* record(size_t position) const;
};

struct Predictor {
  Factors rows;
  Factors columns;
  Link link;
  double intercept;

  [[nodiscard]] double cycles_each() const;
  // A deviation needs records with variances.
  void answer(Answer kind, Keys row_keys, Keys column_keys, std::span<double> results) const;
};

}  // namespace fewbits::onebit
