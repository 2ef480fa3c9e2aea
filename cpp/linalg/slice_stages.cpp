// An element is a polynomial over GF(4) if m is even, and else over GF(2). A product of two is
// known from its remainders by small irreducible polynomials, and its leading coefficients. Those
// come from Karatsuba's method, which gives the factors; a linear system then gives the targets.
#include "linalg/slice_stages.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "linalg/solvers.hpp"

namespace fewbits {
namespace {

// plain + w turned, where w^2 = w + 1 and each part is a sum of slices, or a constant 0 or 1.
struct Coefficient {
  uint64_t plain = 0;
  uint64_t turned = 0;

  bool operator==(const Coefficient&) const = default;

  void add(Coefficient other, Coefficient constant = {1, 0}) {
    plain ^= other.plain * constant.plain ^ other.turned * constant.turned;
    turned ^= other.turned * constant.plain ^ (other.plain ^ other.turned) * constant.turned;
  }
};

// From the constant term up. A modulus leaves out its leading one.
using Polynomial = std::vector<Coefficient>;

Polynomial remainder_of(Polynomial dividend, const Polynomial& modulus) {
  for (; dividend.size() > modulus.size(); dividend.pop_back()) {
    const size_t first = dividend.size() - 1 - modulus.size();
    for (size_t i = 0; i < modulus.size(); ++i)
      dividend[first + i].add(dividend.back(), modulus[i]);
  }
  return dividend;
}

// The first irreducible polynomials whose degrees add up to at most `total`.
std::vector<Polynomial> small_moduli(size_t digit_bits, size_t total) {
  std::vector<Polynomial> moduli;
  for (size_t degree = 1; degree <= total; ++degree) {
    for (uint64_t digits = 0; digits >> degree * digit_bits == 0 && degree <= total; ++digits) {
      Polynomial candidate(degree + 1, {1, 0});
      for (size_t i = 0; i < degree; ++i) {
        const uint64_t digit = digits >> i * digit_bits & low_bits(digit_bits);
        candidate[i] = {digit % 2, digit / 2};
      }
      const auto divides = [&](const Polynomial& modulus) {
        return 2 * modulus.size() <= degree &&
               remainder_of(candidate, modulus) == Polynomial(modulus.size());
      };
      if (std::ranges::any_of(moduli, divides)) continue;
      moduli.emplace_back(candidate.begin(), candidate.end() - 1);
      total -= degree;
    }
  }
  return moduli;
}

// In a field of even degree: the first norm down to GF(4) that is not 1.
uint64_t cube_root_of_one(const Field& field) {
  uint64_t norm = 1;
  for (uint64_t element = 2; norm == 1; ++element) {
    uint64_t conjugate = element;
    for (size_t i = 0; i < field.constants().degree; ++i) {
      if (i % 2 == 0) norm = field.multiply(norm, conjugate);
      conjugate = field.multiply(conjugate, conjugate);
    }
  }
  return norm;
}

// Any element, as a polynomial in the field's x.
Polynomial general_element(const Field& field, size_t digit_bits) {
  const size_t degree = field.constants().degree;
  Polynomial element(degree / digit_bits);
  const uint64_t root = digit_bits == 2 ? cube_root_of_one(field) : 0;
  const Matrix basis(degree, degree, 1);
  for (size_t i = 0; i < degree; ++i) {
    *basis.words(i) =
        field.multiply(uint64_t{1} << i % element.size(), i < element.size() ? 1 : root);
  }
  const Matrix columns(degree, degree, 1);
  transpose(columns, basis);
  const Matrix sums(degree, degree, 1);
  invert_matrix(Field::gf2(), sums, columns);
  for (size_t i = 0; i < degree; ++i) {
    (i < element.size() ? element[i].plain : element[i - element.size()].turned) = *sums.words(i);
  }
  return element;
}

// Appends the sums that Karatsuba's method multiplies.
void add_factors(std::vector<uint64_t>& factors, std::span<const Coefficient> polynomial) {
  if (polynomial.size() == 1) {
    const auto [plain, turned] = polynomial[0];
    factors.insert(factors.end(), {plain, turned, plain ^ turned});
    return;
  }
  const size_t half = ceil_div(polynomial.size(), 2);
  Polynomial both(polynomial.begin(), polynomial.begin() + static_cast<ptrdiff_t>(half));
  for (size_t i = half; i < polynomial.size(); ++i) both[i - half].add(polynomial[i]);
  add_factors(factors, polynomial.first(half));
  add_factors(factors, polynomial.subspan(half));
  add_factors(factors, both);
}

std::vector<uint64_t> factors_of(const Field& field) {
  const size_t digit_bits = field.constants().degree % 2 == 0 ? 2 : 1;
  const Polynomial element = general_element(field, digit_bits);
  size_t unknowns = 2 * element.size() - 1;
  std::vector<uint64_t> factors;
  for (const Polynomial& modulus : small_moduli(digit_bits, unknowns - 1)) {
    add_factors(factors, remainder_of(element, modulus));
    unknowns -= modulus.size();
  }
  add_factors(factors, std::span(element).last(unknowns));
  return factors;
}

// For each i and j, the products whose factors hold both slices must add up to x^i x^j. Row t of
// the result is the element that product t stands for; it is zero for one that the others make
// needless.
Matrix weights_of(const Field& field, std::span<const uint64_t> factors) {
  const size_t degree = field.constants().degree;
  const Matrix holders = Matrix::zeros(degree, factors.size(), 1);
  for (size_t t = 0; t < factors.size(); ++t) {
    for (uint64_t rest = factors[t]; rest != 0; rest &= rest - 1) {
      set(holders, std::countr_zero(rest), t, 1);
    }
  }
  const Matrix system(degree * (degree + 1) / 2, factors.size(), 1);
  const Matrix right(system.rows, degree, 1);
  for (size_t i = 0, row = 0; i < degree; ++i) {
    for (size_t j = 0; j <= i; ++j, ++row) {
      for (size_t k = 0; k < ceil_div(factors.size(), word_bits); ++k) {
        system.words(row)[k] = holders.words(i)[k] & holders.words(j)[k];
      }
      *right.words(row) = field.multiply(uint64_t{1} << i, uint64_t{1} << j);
    }
  }
  Matrix weights(factors.size(), degree, 1);
  solve(Field::gf2(), weights, system, right);
  return weights;
}

}  // namespace

std::vector<Stage> stages_of(const Field& field) {
  const std::vector<uint64_t> factors = factors_of(field);
  const Matrix weights = weights_of(field, factors);
  std::vector<Stage> stages;
  for (size_t t = 0; t < factors.size(); ++t) {
    if (*weights.words(t) != 0) stages.push_back({factors[t], *weights.words(t)});
  }
  // The running sum goes to the slices that take this product and not the next, or the reverse. So
  // products that are nearly the same are made neighbours.
  constexpr ptrdiff_t most_candidates = 64;
  for (auto next = stages.begin() + 1; next != stages.end(); ++next) {
    Stage& last = next[-1];
    const auto distance = [&](const Stage& stage) {
      return std::popcount(stage.targets ^ last.targets) +
             std::popcount(stage.factors ^ last.factors);
    };
    const auto end = next + std::min(most_candidates, stages.end() - next);
    std::iter_swap(next, std::ranges::min_element(next, end, {}, distance));
    last.targets ^= next->targets;
  }
  return stages;
}

double rough_stage_count(const Field& field) {
  const auto degree = static_cast<double>(field.constants().degree);
  return 1.5 * degree * std::cbrt(degree);
}

}  // namespace fewbits
