#include "tensor/predictor.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "field/field.hpp"

namespace fewbits::tensor {
namespace {

constexpr int64_t normal_exponents = 1021;
constexpr auto nan_bits = std::bit_cast<uint64_t>(std::numeric_limits<double>::quiet_NaN());
constexpr size_t piece_size = 8192;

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
  if (is_certain && are_products_safe()) {
    plain_factors_ = Table<double>(coordinates_.size());
    std::ranges::transform(coordinates_, plain_factors_.begin(),
                           [](const Coordinate& c) { return scaled(c.mantissa, c.exponent); });
  }
  // The null vectors already mark an unknown factor, and zero times it must be zero.
  for (Coordinate& coordinate : coordinates_) {
    if (std::isnan(coordinate.mantissa)) coordinate.mantissa = 1;
  }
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

// Calls body(i, sum) with the fold of query i's items in `table`. False if an index is outside.
template <class Index, class T, class Add, class Body>
bool Predictor::fold(const Queries& queries, const T* table, const T& start, const Add& add,
                     const Body& body) const {
  constexpr size_t ahead = 16;
  const bool is_large = coordinates_.size() * sizeof(T) > size_t{1} << 19;
  const size_t fetch_end = is_large && queries.rows > ahead ? queries.rows - ahead : 0;
  bool are_inside = true;
  with_modes(modes(), [&, queries, shape = shape_.data()](auto modes) {
    const auto index = [&](size_t i, size_t k) {  // A negative one becomes too large.
      return static_cast<uint64_t>(load<Index>(queries.data +
                                               static_cast<ptrdiff_t>(i) * queries.row_stride +
                                               static_cast<ptrdiff_t>(k) * queries.mode_stride));
    };
    for (size_t i = 0; i < queries.rows; ++i) {
      T sum = start;
      const T* items = table;
      for (size_t k = 0; k < modes; items += shape[k++]) {
        if (i < fetch_end) __builtin_prefetch(items + smaller(index(i + ahead, k), shape[k]));
        const uint64_t position = index(i, k);
        if (position >= shape[k]) [[unlikely]] {
          are_inside = false;
          return;
        }
        add(sum, items[position]);
      }
      body(i, sum);
    }
  });
  return are_inside;
}

template <class Index>
Predictor::Outcome Predictor::predict_piece(double* entries, const Queries& queries) const {
  if (!plain_factors_.empty()) {
    return {0, fold<Index>(
                   queries, plain_factors_.data(), 1.0,
                   [](double& product, double factor) { product *= factor; },
                   [=](size_t i, double product) { entries[i] = product + 0.0; })};  // Not -0.
  }
  const auto add = [prime = prime_](Coordinate& sum, const Coordinate& term) {
    sum.mantissa *= term.mantissa;
    sum.exponent += term.exponent;
    sum.sign_word ^= term.sign_word;
    sum.residue = std::min(sum.residue + term.residue, sum.residue + term.residue - prime);
    sum.drift += term.drift;
  };
  double drift = 0;
  // Which entries are determined is unpredictable, so masks stand in for branches.
  const auto finish = [&](size_t i, const Coordinate& sum) {
    const bool is_zero = sum.mantissa == 0;
    const bool is_fixed = (sum.sign_word | sum.residue) == 0;
    const auto entry = std::bit_cast<uint64_t>(scaled(sum.mantissa, sum.exponent) + 0.0);
    const uint64_t known = -static_cast<uint64_t>(is_fixed | is_zero);
    entries[i] = std::bit_cast<double>((entry & known) | (nan_bits & ~known));
    drift = std::max(drift, std::abs(sum.drift) * (is_fixed & !is_zero));
  };
  const bool are_inside =
      fold<Index>(queries, coordinates_.data(), Coordinate{1, 0, 0, 0, 0}, add, finish);
  return {drift, are_inside};
}

Predictor::Outcome Predictor::predict(double* entries, const Queries& queries) const {
  std::atomic<double> drift{0};
  std::atomic<bool> are_inside{true};
  with_element_type(queries.item_size, [&]<class Unsigned>(Unsigned) {
    const auto piece = queries.is_signed ? &Predictor::predict_piece<std::make_signed_t<Unsigned>>
                                         : &Predictor::predict_piece<Unsigned>;
    const double cycles = 4.0 * static_cast<double>(modes());
    parallel_pieces(queries.rows, piece_size, cycles, [&](size_t first, size_t count) {
      Queries part = queries;
      part.data += static_cast<ptrdiff_t>(first) * queries.row_stride;
      part.rows = count;
      const Outcome outcome = (this->*piece)(entries + first, part);
      if (!outcome.are_inside) are_inside = false;
      double largest = drift;
      while (outcome.drift > largest && !drift.compare_exchange_weak(largest, outcome.drift)) {
      }
    });
  });
  return {drift, are_inside};
}

}  // namespace fewbits::tensor
