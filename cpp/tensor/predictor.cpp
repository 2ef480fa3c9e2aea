#include "tensor/predictor.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "field/field.hpp"

namespace fewbits::tensor {
namespace {

using Coordinate = Predictor::Coordinate;
using Tagged = Predictor::Tagged;
using Shape = std::span<const size_t>;

constexpr int64_t normal_exponents = 1021;
constexpr size_t piece_size = 8192;
// The tolerance in tags' units. A sum within half as many of zero is accurate, given that the
// multiple of the prime and the rounding of the tags come to at most 1.5 units for each mode.
constexpr uint64_t tag_window = 32;
constexpr size_t most_tagged_modes = 8;
// Past this, the tags of too many open entries would look like those of inaccurate ones.
constexpr double widest_tag_reach = 0x1p46;
constexpr uint64_t unknown_tag = uint64_t{1} << 58;

double scaled(double mantissa, int64_t exponent) {
  if (std::abs(exponent) <= normal_exponents) {
    return mantissa * std::bit_cast<double>((exponent + 1023) << 52);
  }
  return std::ldexp(mantissa, static_cast<int>(std::clamp<int64_t>(exponent, -4096, 4096)));
}

// Which entries are determined is unpredictable, so a sum stands in for a branch. It also turns
// -0 into 0.
double known_or_nan(double entry, bool is_known) {
  static constexpr double terms[2]{std::numeric_limits<double>::quiet_NaN(), 0};
  return entry + terms[static_cast<size_t>(is_known)];
}

// An entry is finish(add(...add(start(), first item)..., last item)).
template <class Item>
struct Rule;

template <>
struct Rule<double> {
  static double start() { return 1; }
  static double add(double product, double factor) { return product * factor; }
  static double finish(double product) { return known_or_nan(product, true); }
  static Predictor::Outcome outcome() { return {}; }
};

// Sums are shifted, so that an accurate entry's is `reach` plus less than the window.
template <>
struct Rule<Tagged> {
  [[nodiscard]] Tagged start() const { return {1, reach + tag_window / 2}; }
  static Tagged add(Tagged sum, const Tagged& term) {
    return {sum.factor * term.factor, sum.tag + term.tag};
  }
  double finish(Tagged sum) {
    if (has_zeros) {
      const uint64_t nonzero =
          -static_cast<uint64_t>(std::bit_cast<uint64_t>(sum.factor) << 1 != 0);
      sum.tag = ((sum.tag ^ reach) & nonzero) ^ reach;
    }
    const bool is_near = sum.tag < 2 * reach;
    strays |= (sum.tag ^ reach) & -static_cast<uint64_t>(is_near);
    return known_or_nan(sum.factor, is_near);
  }
  [[nodiscard]] Predictor::Outcome outcome() const { return {.are_settled = strays < tag_window}; }

  uint64_t reach;
  bool has_zeros;
  uint64_t strays = 0;
};

template <>
struct Rule<Coordinate> {
  static Coordinate start() { return {1, 0, 0, 0, 0}; }
  [[nodiscard]] Coordinate add(const Coordinate& sum, const Coordinate& term) const {
    const uint64_t residue = sum.residue + term.residue;
    return {sum.mantissa * term.mantissa, sum.exponent + term.exponent,
            sum.sign_word ^ term.sign_word, std::min(residue, residue - prime),
            sum.drift + term.drift};
  }
  double finish(const Coordinate& sum) {
    const bool is_zero = sum.mantissa == 0;
    const bool is_fixed = (sum.sign_word | sum.residue) == 0;
    drift = std::max(drift, std::abs(sum.drift) * (is_fixed & !is_zero));
    return known_or_nan(scaled(sum.mantissa, sum.exponent), is_fixed | is_zero);
  }
  [[nodiscard]] Predictor::Outcome outcome() const { return {drift}; }

  uint64_t prime;
  double drift = 0;
};

bool is_unknown(const Coordinate& coordinate) { return std::isnan(coordinate.mantissa); }
bool is_zero(const Coordinate& coordinate) { return coordinate.mantissa == 0; }
double factor_of(const Coordinate& c) { return scaled(c.mantissa, c.exponent); }

// Whether no partial product leaves the normal range.
bool are_products_normal(Shape shape, std::span<const Coordinate> coordinates) {
  int64_t reach = 0;
  for (const size_t length : shape) {
    int64_t widest = 0;
    for (const Coordinate& coordinate : coordinates.first(length)) {
      widest = std::max(widest, std::abs(coordinate.exponent));
    }
    reach += widest + 1;
    coordinates = coordinates.subspan(length);
  }
  return reach <= normal_exponents;
}

// Newton's method doubles the correct bits, from three.
uint64_t inverse_modulo_word(uint64_t odd) {
  uint64_t inverse = odd;
  while (inverse * odd != 1) inverse *= 2 - inverse * odd;
  return inverse;
}

template <class Convert>
auto table_of(std::span<const Coordinate> coordinates, const Convert& convert) {
  Table<std::invoke_result_t<Convert, Coordinate>> table(coordinates.size());
  std::ranges::transform(coordinates, table.begin(), convert);
  return table;
}

template <class Index, class Item, class Modes, class Stride>
Predictor::Outcome predict_rows(double* entries, const Queries& given, const size_t* shape,
                                Modes modes, Stride mode_stride, const Item* table, bool is_large,
                                Rule<Item> rule) {
  constexpr size_t ahead = 24;
  const Queries queries = given;
  const auto index = [=](const uint8_t* row, size_t k) {  // A negative one becomes too large.
    return static_cast<uint64_t>(load<Index>(row + static_cast<ptrdiff_t>(k) * mode_stride));
  };
  const size_t fetch_end = is_large && queries.rows > ahead ? queries.rows - ahead : 0;
  for (size_t i = 0; i < queries.rows; ++i) {
    const uint8_t* row = queries.data + static_cast<ptrdiff_t>(i) * queries.row_stride;
    if (i < fetch_end) {
      // Those indices are not checked yet, so their addresses are formed as integers.
      auto items = reinterpret_cast<uintptr_t>(table);
      for (size_t k = 0; k < modes; items += shape[k++] * sizeof(Item)) {
        const uint64_t position = index(row + ptrdiff_t{ahead} * queries.row_stride, k);
        __builtin_prefetch(std::bit_cast<const void*>(items + position * sizeof(Item)));
      }
    }
    Item sum = rule.start();
    const Item* items = table;
    for (size_t k = 0; k < modes; items += shape[k++]) {
      const uint64_t position = index(row, k);
      if (position >= shape[k]) [[unlikely]] {
        return {.are_inside = false};
      }
      sum = rule.add(sum, items[position]);
    }
    entries[i] = rule.finish(sum);
  }
  return rule.outcome();
}

template <class Index, class Item>
Predictor::Outcome predict_piece(double* entries, const Queries& queries, Shape shape,
                                 const Table<Item>& table, const Rule<Item>& rule) {
  const bool is_large = table.size_bytes() > size_t{1} << 19;
  Predictor::Outcome outcome;
  with_modes(shape.size(), [&](auto modes) {
    const auto run = [&](auto mode_stride) {
      outcome = predict_rows<Index>(entries, queries, shape.data(), modes, mode_stride,
                                    table.data(), is_large, rule);
    };
    // A constant stride spares a register for each mode.
    constexpr std::integral_constant<ptrdiff_t, sizeof(Index)> packed;
    queries.mode_stride == packed ? run(packed) : run(queries.mode_stride);
  });
  return outcome;
}

// The entries that follow from the sum over earlier modes, from the `first` in C order.
template <class Item>
void fill_piece(double* entries, size_t first, size_t count, Shape shape, const Item* table,
                const Item& earlier, Rule<Item>& rule) {
  if (shape.size() == 1) {
    const Item sum = earlier;  // Copies, which the entries cannot alias.
    Rule<Item> own = rule;     // NOLINT(misc-const-correctness): other rules have state.
    for (size_t i = 0; i < count; ++i) entries[i] = own.finish(own.add(sum, table[first + i]));
    rule = own;
    return;
  }
  const size_t slice = std::reduce(shape.begin() + 1, shape.end(), size_t{1}, std::multiplies{});
  for (size_t index = first / slice, offset = first % slice; count > 0; ++index, offset = 0) {
    const size_t part = smaller(count, slice - offset);
    fill_piece(entries, offset, part, shape.subspan(1), table + shape[0],
               rule.add(earlier, table[index]), rule);
    entries += part;
    count -= part;
  }
}

}  // namespace

Predictor::Predictor(std::vector<size_t> shape, Table<Coordinate> coordinates, uint64_t prime,
                     Accuracy accuracy)
    : shape_(std::move(shape)), coordinates_(std::move(coordinates)), prime_(prime) {
  const auto has = [&](const auto& test) { return std::ranges::any_of(coordinates_, test); };
  const auto needs_sign_test = [](const Coordinate& c) {
    return c.sign_word != 0 && !is_unknown(c) && !is_zero(c);
  };
  const bool are_normal = are_products_normal(shape_, coordinates_);
  const double unit = accuracy.tolerance / tag_window;
  double reach = tag_window;
  for (const Coordinate& c : coordinates_) {
    reach = std::max(reach, static_cast<double>(shape_.size()) * std::abs(c.drift) / unit);
  }
  has_zeros_ = has(is_zero);
  // Zero times an unknown factor must be zero, so where the two can meet, NaN cannot mark it.
  if (are_normal && prime == 1 && accuracy.largest_drift <= accuracy.tolerance &&
      !(has_zeros_ && has(is_unknown))) {
    plain_ = table_of(coordinates_, factor_of);
  } else if (are_normal && (prime == 1 || !has(needs_sign_test)) &&
             shape_.size() <= most_tagged_modes && reach <= widest_tag_reach) {
    tag_reach_ = 2 * std::bit_ceil(static_cast<uint64_t>(reach));
    tagged_ =
        table_of(coordinates_, [=, inverse = inverse_modulo_word(prime)](const Coordinate& c) {
          if (is_unknown(c)) return Tagged{1, c.residue * inverse + unknown_tag};
          const auto drift = static_cast<uint64_t>(std::llrint(c.drift / unit));
          return Tagged{factor_of(c), c.residue * inverse + drift};
        });
  }
  // The null vectors already mark an unknown factor.
  for (Coordinate& coordinate : coordinates_) {
    if (is_unknown(coordinate)) coordinate.mantissa = 1;
  }
}

// Runs piece(first, count, table, rule) over the entries, on the smallest table that settles them.
template <class Piece>
Predictor::Outcome Predictor::in_pieces(size_t entries, const Piece& piece) const {
  std::atomic<double> drift{0};
  std::atomic<bool> are_inside{true};
  const double cycles = 4.0 * static_cast<double>(shape_.size());
  parallel_pieces(entries, piece_size, cycles, [&](size_t first, size_t count) {
    Outcome outcome{.are_settled = false};
    if (!plain_.empty()) outcome = piece(first, count, plain_, Rule<double>{});
    if (!tagged_.empty())
      outcome = piece(first, count, tagged_, Rule<Tagged>{tag_reach_, has_zeros_});
    if (!outcome.are_settled) outcome = piece(first, count, coordinates_, Rule<Coordinate>{prime_});
    if (!outcome.are_inside) are_inside = false;
    double largest = drift;
    while (outcome.drift > largest && !drift.compare_exchange_weak(largest, outcome.drift)) {
    }
  });
  return {drift, are_inside};
}

Predictor::Outcome Predictor::predict(double* entries, const Queries& queries) const {
  const auto run = [&]<class Index>(Index) {
    return in_pieces(queries.rows, [&](size_t first, size_t count, const auto& table, auto rule) {
      Queries part = queries;
      part.data += static_cast<ptrdiff_t>(first) * queries.row_stride;
      part.rows = count;
      return predict_piece<Index>(entries + first, part, shape_, table, rule);
    });
  };
  Outcome outcome;
  with_element_type(queries.item_size, [&]<class Unsigned>(Unsigned) {
    outcome = queries.is_signed ? run(std::make_signed_t<Unsigned>{}) : run(Unsigned{});
  });
  return outcome;
}

Predictor::Outcome Predictor::fill_dense(double* entries) const {
  const size_t size = std::reduce(shape_.begin(), shape_.end(), size_t{1}, std::multiplies{});
  return in_pieces(size, [&](size_t first, size_t count, const auto& table, auto rule) {
    fill_piece(entries + first, first, count, shape_, table.data(), rule.start(), rule);
    return rule.outcome();
  });
}

}  // namespace fewbits::tensor
