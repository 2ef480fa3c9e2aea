#include "tensor/predictor.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "field/field.hpp"

namespace fewbits::tensor {
namespace {

constexpr int64_t normal_exponents = 1021;
constexpr size_t piece_size = 512;

double scaled(double mantissa, int64_t exponent) {
  if (std::abs(exponent) <= normal_exponents) {
    return mantissa * std::bit_cast<double>((exponent + 1023) << 52);
  }
  return std::ldexp(mantissa, static_cast<int>(std::clamp<int64_t>(exponent, -4096, 4096)));
}

}  // namespace

Predictor::Predictor(std::vector<size_t> shape, Table<Coordinate> coordinates, uint64_t prime,
                     bool is_certain)
    : shape_(std::move(shape)), coordinates_(std::move(coordinates)), prime_(prime) {
  if (!is_certain || !are_products_safe()) return;
  plain_factors_ = Table<double>(coordinates_.size());
  std::ranges::transform(coordinates_, plain_factors_.begin(),
                         [](const Coordinate& c) { return scaled(c.mantissa, c.exponent); });
}

// No partial product leaves the normal range, and no zero meets a NaN.
bool Predictor::are_products_safe() const {
  bool has_zero = false;
  bool has_unknown = false;
  int64_t reach = 0;
  size_t offset = 0;
  for (const size_t length : shape_) {
    int64_t widest = 0;
    for (const Coordinate& coordinate : coordinates_.subspan(offset, length)) {
      widest = std::max(widest, std::abs(coordinate.exponent));
      has_zero |= coordinate.mantissa == 0;
      has_unknown |= std::isnan(coordinate.mantissa);
    }
    reach += widest + 1;
    offset += length;
  }
  return reach <= normal_exponents && !(has_zero && has_unknown);
}

// Mode by mode: the loads of a piece do not depend on each other, so their misses overlap.
template <class Index>
Predictor::Outcome Predictor::predict_piece(double* entries, const Queries& queries, size_t first,
                                            size_t count) const {
  const auto for_each_index = [&](const auto& body) {
    const ptrdiff_t stride = queries.row_stride;
    const uint8_t* column = queries.data + static_cast<ptrdiff_t>(first) * stride;
    size_t offset = 0;
    for (const size_t length : shape_) {
      const uint8_t* item = column;
      for (size_t i = 0; i < count; ++i, item += stride) {
        const auto index = static_cast<uint64_t>(load<Index>(item));  // If negative, too large.
        if (index >= length) return false;
        body(i, offset + index);
      }
      column += queries.mode_stride;
      offset += length;
    }
    return true;
  };

  if (!plain_factors_.empty()) {
    std::fill_n(entries, count, 1.0);
    const double* factors = plain_factors_.data();
    // Adding zero turns -0 into 0.
    return {
        0, for_each_index([=](size_t i, size_t j) { entries[i] = entries[i] * factors[j] + 0.0; })};
  }

  Coordinate sums[piece_size];
  std::fill_n(sums, count, Coordinate{1, 0, 0, 0, 0});
  Outcome outcome;
  const Coordinate* coordinates = coordinates_.data();
  if (coordinates_.size_bytes() > size_t{1} << 19) {
    for_each_index([=](size_t, size_t j) { __builtin_prefetch(coordinates + j); });
  }
  outcome.are_inside = for_each_index([&, coordinates, prime = prime_](size_t i, size_t j) {
    const Coordinate& term = coordinates[j];
    Coordinate& sum = sums[i];
    sum.mantissa = sum.mantissa == 0 || term.mantissa == 0 ? 0 : sum.mantissa * term.mantissa;
    sum.exponent += term.exponent;
    sum.sign_word ^= term.sign_word;
    sum.residue = std::min(sum.residue + term.residue, sum.residue + term.residue - prime);
    sum.drift += term.drift;
  });
  for (size_t i = 0; i < count; ++i) {
    const Coordinate& sum = sums[i];
    if (sum.mantissa == 0) {
      entries[i] = 0;
    } else if ((sum.sign_word | sum.residue) != 0 || std::isnan(sum.mantissa)) {
      entries[i] = std::numeric_limits<double>::quiet_NaN();
    } else {
      entries[i] = scaled(sum.mantissa, sum.exponent);
      outcome.drift = std::max(outcome.drift, std::abs(sum.drift));
    }
  }
  return outcome;
}

Predictor::Outcome Predictor::predict(double* entries, const Queries& queries) const {
  std::atomic<double> drift{0};
  std::atomic<bool> are_inside{true};
  with_element_type(queries.item_size, [&]<class Unsigned>(Unsigned) {
    const auto piece = queries.is_signed ? &Predictor::predict_piece<std::make_signed_t<Unsigned>>
                                         : &Predictor::predict_piece<Unsigned>;
    const double cycles = 4.0 * static_cast<double>(modes());
    parallel_pieces(queries.rows, piece_size, cycles, [&](size_t first, size_t count) {
      const Outcome outcome = (this->*piece)(entries + first, queries, first, count);
      if (!outcome.are_inside) are_inside = false;
      double largest = drift;
      while (outcome.drift > largest && !drift.compare_exchange_weak(largest, outcome.drift)) {
      }
    });
  });
  return {drift, are_inside};
}

}  // namespace fewbits::tensor
