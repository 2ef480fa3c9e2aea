#include "field/small_matrices.hpp"

#include <algorithm>
#include <array>
#include <type_traits>

namespace fewbits::small {
namespace {

constexpr size_t max_side = 32;

bool is_prime(const Field& field) { return !field.is_binary() || field.is_gf2(); }

// Sums of products of elements of type T, reduced only when they are read.
template <class T>
class Sums {
 public:
  using Sum = std::conditional_t<sizeof(T) == 8, uint128_t,
                                 std::conditional_t<sizeof(T) == 1, uint32_t, uint64_t>>;

  explicit Sums(const Field& field) : constants_(field.constants()), prime_(field.largest() + 1) {
    if constexpr (sizeof(T) < 8) reciprocal_ = ~uint64_t{0} / prime_;
  }

  [[nodiscard]] T negative(T a) const { return a == 0 ? 0 : prime_ - a; }
  [[nodiscard]] T product(T a, T b) const { return reduced(Sum{a} * b); }

  // Narrow elements leave room for more terms than there are. A sum of wide ones is kept below the
  // prime times the range of T.
  [[nodiscard]] Sum plus(Sum sum, T a, T b) const {
    if constexpr (sizeof(T) <= 2) {
      return sum + Sum{a} * b;
    } else {
      constexpr size_t bits = 8 * sizeof(T);
      const bool borrows = __builtin_sub_overflow(sum, (Sum{prime_} << bits) - Sum{a} * b, &sum);
      return sum + (Sum{prime_ & -static_cast<T>(borrows)} << bits);
    }
  }

  [[nodiscard]] T reduced(Sum sum) const {
    if constexpr (sizeof(T) == 8) {
      return reduce_wide(constants_, sum);
    } else if constexpr (sizeof(T) == 1) {
      // Lemire's remainder: the fraction of the quotient, times the divisor.
      const uint64_t fraction = (reciprocal_ + 1) * sum;
      return static_cast<T>(uint128_t{fraction} * prime_ >> word_bits);
    } else {
      const auto quotient = static_cast<uint64_t>(uint128_t{sum} * reciprocal_ >> word_bits);
      const uint64_t rest = sum - quotient * prime_;
      return static_cast<T>(std::min(rest, rest - prime_));
    }
  }

 private:
  const FieldConstants& constants_;
  T prime_;
  uint64_t reciprocal_ = 0;
};

template <class T>
T* row_of(const View& view, size_t i) {
  return reinterpret_cast<T*>(view.row(i));
}

// A matrix with its right-hand sides, on the stack.
template <class T>
class Tableau {
 public:
  Tableau(const Field& field, const View& matrix, const View& right = {})
      : field_(field),
        rows_(matrix.rows),
        unknowns_(matrix.columns),
        columns_(unknowns_ + right.columns) {
    for (size_t i = 0; i < rows_; ++i) {
      order_[i] = cells_[i].data();
      std::copy_n(row_of<T>(matrix, i), unknowns_, order_[i]);
      std::copy_n(row_of<T>(right, i), right.columns, order_[i] + unknowns_);
    }
  }

  void append_identity() {
    for (size_t i = 0; i < rows_; ++i) {
      for (size_t j = 0; j < rows_; ++j) order_[i][columns_ + j] = i == j ? 1 : 0;
    }
    columns_ += rows_;
  }

  // Returns the rank. Unless `reduces`, the entries are of no use afterwards.
  size_t eliminate(bool reduces) {
    const Sums<T> sums(field_);
    const size_t rows = rows_;
    const size_t columns = columns_;
    field_.expect_inversions(rows);
    size_t rank = 0;
    for (size_t column = 0; column < unknowns_ && rank < rows; ++column) {
      size_t source = rank;
      T pivot = 0;
      while (source < rows && (pivot = sums.reduced(order_[source][column])) == 0) ++source;
      if (pivot == 0) continue;
      std::swap(order_[rank], order_[source]);
      determinant_ = sums.product(determinant_, source == rank ? pivot : sums.negative(pivot));
      Sum* const own = order_[rank++];
      if (!reduces && rank == rows) break;
      const auto inverse = static_cast<T>(field_.invert(pivot));
      std::array<T, 2 * max_side> scaled;
      own[column] = 1;
      for (size_t j = column + 1; j < columns; ++j) {
        own[j] = scaled[j] = sums.product(sums.reduced(own[j]), inverse);
      }
      for (size_t i = reduces ? 0 : rank; i < rows; ++i) {
        Sum* const row = order_[i];
        if (row == own) continue;
        const T factor = sums.negative(sums.reduced(row[column]));
        row[column] = 0;
        for (size_t j = column + 1; j < columns; ++j) row[j] = sums.plus(row[j], factor, scaled[j]);
      }
    }
    return rank;
  }

  // The product of the pivots, with the sign of the swaps.
  [[nodiscard]] T determinant() const { return determinant_; }

  void write_last_columns(View target) const {
    const Sums<T> sums(field_);
    for (size_t i = 0; i < target.rows; ++i) {
      const Sum* const row = order_[i] + columns_ - target.columns;
      T* const out = row_of<T>(target, i);
      for (size_t j = 0; j < target.columns; ++j) out[j] = sums.reduced(row[j]);
    }
  }

  bool solve(const View& solution) {
    if (eliminate(true) < rows_) return false;
    write_last_columns(solution);
    return true;
  }

 private:
  using Sum = Sums<T>::Sum;

  const Field& field_;
  size_t rows_;
  size_t unknowns_;
  size_t columns_;
  T determinant_ = 1;
  std::array<Sum*, max_side> order_;
  std::array<std::array<Sum, 2 * max_side>, max_side> cells_;
};

}  // namespace

bool suits_product(const Field& field, const View& a, const View& b) {
  return is_prime(field) && std::max({a.rows, b.rows, b.columns}) <= max_side &&
         a.rows * b.columns * (b.rows + 2) <= 200;
}

void multiply(const Field& field, const View& product, const View& a, const View& b) {
  with_element_type(field.element_size(), [&field, product, a, b]<class T>(T) {
    const Sums<T> sums(field);
    for (size_t i = 0; i < product.rows; ++i) {
      const T* const left = row_of<T>(a, i);
      for (size_t j = 0; j < product.columns; ++j) {
        typename Sums<T>::Sum sum = 0;
        for (size_t k = 0; k < b.rows; ++k) sum = sums.plus(sum, left[k], row_of<T>(b, k)[j]);
        row_of<T>(product, i)[j] = sums.reduced(sum);
      }
    }
  });
}

bool suits(const Field& field, const View& matrix, size_t sides) {
  // The sides at which this stopped beating the general elimination, on AVX2.
  const size_t side = field.is_gf2() ? 8 : max_side;
  return is_prime(field) && !matrix.is_empty() &&
         std::max({matrix.rows, matrix.columns, sides}) <= side;
}

size_t rank(const Field& field, const View& matrix) {
  return with_element_type(field.element_size(),
                           [&]<class T>(T) { return Tableau<T>(field, matrix).eliminate(false); });
}

uint64_t determinant(const Field& field, const View& matrix) {
  return with_element_type(field.element_size(), [&]<class T>(T) -> uint64_t {
    Tableau<T> tableau(field, matrix);
    return tableau.eliminate(false) == matrix.rows ? tableau.determinant() : 0;
  });
}

void row_reduce(const Field& field, const View& reduced, const View& matrix) {
  with_element_type(field.element_size(), [&]<class T>(T) {
    Tableau<T> tableau(field, matrix);
    tableau.eliminate(true);
    tableau.write_last_columns(reduced);
  });
}

bool invert(const Field& field, const View& inverse, const View& matrix) {
  return with_element_type(field.element_size(), [&]<class T>(T) {
    Tableau<T> tableau(field, matrix);
    tableau.append_identity();
    return tableau.solve(inverse);
  });
}

bool solve(const Field& field, const View& solution, const View& matrix, const View& right) {
  return with_element_type(field.element_size(), [&]<class T>(T) {
    return Tableau<T>(field, matrix, right).solve(solution);
  });
}

}  // namespace fewbits::small
