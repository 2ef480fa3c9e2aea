#include "onebit/predictor.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "runtime/parallel.hpp"

namespace fewbits::onebit {
namespace {

// Each stage runs over this many cells before the next, so that their waits for memory overlap.
constexpr size_t block = 64;

struct Cell {
  const float* row;
  const float* column;
};

double mean_of(Cell cell, size_t rank) {
  const auto [u, v] = cell;
  double mean = double{u[rank]} + v[rank];
  for (size_t k = 0; k < rank; ++k) mean += double{u[k]} * v[k];
  return mean;
}

double variance_of(Cell cell, Format format) {
  if (!format.has_variances) return 0;
  const auto [u, v] = cell;
  const float* u_variance = u + format.padded();
  const float* v_variance = v + format.padded();
  double variance = double{u_variance[format.rank]} + v_variance[format.rank];
  for (size_t k = 0; k < format.rank; ++k) {
    variance += u_variance[k] * (double{v[k]} * v[k] + v_variance[k]) +
                v_variance[k] * (double{u[k]} * u[k]);
  }
  return variance;
}

// MacKay's approximation, and a cubic term that gives a wide law its normal tails. Without that
// term a fit gains by scaling up its logits and their variances together.
double moderated_logit(double mean, double variance) {
  const double squared_shrink = 1 / (1 + std::numbers::pi / 8 * variance);
  const double x = mean * std::sqrt(squared_shrink);
  const double share = 1 - squared_shrink;
  return x * (1 + share * (0.008 + 0.01 * share) * x * x);
}

}  // namespace

double probability(Link link, double mean, double variance) {
  if (link == Link::probit) return std::erfc(-mean / std::sqrt(2 + 2 * variance)) / 2;
  const double x = variance == 0 ? mean : moderated_logit(mean, variance);
  const double tail = std::exp(-std::abs(x));
  // An index, since the sign cannot be predicted.
  const double odds[]{tail, 1};
  return odds[static_cast<size_t>(x >= 0)] / (1 + tail);
}

const float* Factors::record(size_t position) const {
  const size_t slot = position < slots.size() ? slots[position] : records.count;
  if (slot >= records.count) throw std::out_of_range("there is no such row or column");
  return records.at(slot);
}

double Predictor::cycles_each() const { return 30 + 4 * real(rows.records.format.stride()); }

void Predictor::answer(Answer kind, Keys row_keys, Keys column_keys,
                       std::span<double> results) const {
  const Format format = rows.records.format;
  parallel_pieces(results.size(), block, cycles_each(), [&](size_t first, size_t count) {
    Cell cells[block];
    double variances[block];
    double* out = &results[first];
    for (size_t i = 0; i < count; ++i) {
      cells[i] = {rows.record(row_keys.at(first + i)), columns.record(column_keys.at(first + i))};
      for (const float* record : {cells[i].row, cells[i].column}) {
        __builtin_prefetch(record);
        __builtin_prefetch(record + format.stride() - 1);
      }
    }
    for (size_t i = 0; i < count; ++i) {
      if (kind != Answer::deviation) out[i] = mean_of(cells[i], format.rank) + intercept;
      if (kind != Answer::logit) variances[i] = variance_of(cells[i], format);
    }
    if (kind == Answer::logit) return;
    for (size_t i = 0; i < count; ++i) {
      out[i] = kind == Answer::deviation ? std::sqrt(variances[i])
                                         : probability(link, out[i], variances[i]);
    }
  });
}

}  // namespace fewbits::onebit
