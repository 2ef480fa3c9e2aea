#include "field/field.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "field/element_kernels.hpp"
#include "gf2/kernels.hpp"

namespace fewbits {
namespace {

// Larger tables fall out of the cache, and smaller prime fields multiply faster than they look up.
constexpr uint64_t max_binary_table = uint64_t{1} << 20;
constexpr uint64_t max_prime_table = uint64_t{1} << 17;
constexpr size_t inversion_batch = 1024;

size_t limbs_of(uint64_t prime) { return prime >> 2 * limb_bits(2) == 0 ? 2 : 3; }

// Kaliski's binary method, which needs no division. Throughout, a times `cofactor` is `value` times
// 2^twos, and a times `other_cofactor` is minus `other` times 2^twos, or both the reverse.
uint64_t invert_modulo(const FieldConstants& field, uint64_t a) {
  if (a == 0) return 0;
  size_t twos = std::countr_zero(a);
  // Both are odd, and kept without that bit. Then a difference has a sign, and negating it is
  // flipping its bits, which shortens the chain from one step to the next.
  auto value = static_cast<int64_t>(a >> twos >> 1);
  auto other = static_cast<int64_t>(field.modulus >> 1);
  uint64_t cofactor = 1;
  uint64_t other_cofactor = 0;
  uint64_t reversed = 0;
  while (value != other) {
    const int64_t difference = value - other;
    const int64_t sign = difference >> 63;
    const auto swap = static_cast<uint64_t>(sign);
    const int shift = std::countr_zero(static_cast<uint64_t>(difference));
    const uint64_t kept = other_cofactor ^ ((other_cofactor ^ cofactor) & swap);
    other += difference & sign;
    value = (difference >> 1 ^ sign) >> shift;
    cofactor += other_cofactor;
    other_cofactor = 2 * kept << shift;
    reversed ^= swap;
    twos += shift + 1;
  }
  // Montgomery's reduction divides by 2^64.
  for (size_t shift = 0; twos > 0; twos -= shift) {
    shift = smaller(twos, word_bits - 1);
    const uint64_t excess = montgomery_excess(field, cofactor << (word_bits - shift));
    cofactor = subtract_modulo(cofactor >> shift, excess, field.modulus);
  }
  return reversed != 0 ? field.modulus - cofactor : cofactor;
}

// Euclid's algorithm on polynomials. The first step removes the modulus's leading term.
uint64_t invert_polynomial(uint64_t a, uint32_t degree, uint64_t polynomial) {
  if (a <= 1) return a;
  uint64_t other_cofactor = uint64_t{1} << (degree + 1 - std::bit_width(a));
  uint64_t other = (polynomial ^ a * other_cofactor) & low_bits(degree);
  uint64_t cofactor = 1;
  while (a > 1 && other != 0) {
    const int shift = std::countl_zero(a) - std::countl_zero(other);
    if (shift >= 0) {
      other ^= a << shift;
      other_cofactor ^= cofactor << shift;
    }
    if (other < a) {
      std::swap(a, other);
      std::swap(cofactor, other_cofactor);
    }
  }
  return cofactor & low_bits(degree);
}

}  // namespace

Field::Field(uint64_t largest)
    : largest_(largest), storage_(std::bit_width(ceil_div(std::bit_width(largest), 8) - 1)) {}

std::unique_ptr<Field> Field::binary(uint32_t degree, uint64_t polynomial) {
  if (degree < 1 || degree > word_bits || polynomial > low_bits(degree)) {
    throw std::invalid_argument("the degree must be 1 to 64, and above the polynomial's");
  }
  std::unique_ptr<Field> field(new Field(low_bits(degree)));
  FieldConstants& constants = field->constants_;
  constants.modulus = polynomial;
  constants.degree = degree;
  const uint64_t divisor = polynomial << (word_bits - degree);
  uint64_t remainder = divisor;
  for (size_t bit = 0; bit < word_bits; ++bit) {
    const uint64_t top = remainder >> 63;
    constants.barrett = constants.barrett << 1 | top;
    remainder = remainder << 1 ^ top * divisor;
  }
  return field;
}

std::unique_ptr<Field> Field::prime(uint64_t order) {
  if (order == 2) return binary(1, 1);
  if (order < 3 || order % 2 == 0) throw std::invalid_argument("the order must be prime");
  std::unique_ptr<Field> field(new Field(order - 1));
  FieldConstants& constants = field->constants_;
  constants.modulus = order;
  constants.reciprocal = 1 / static_cast<double>(order);
  uint64_t inverse = order;  // Right to 3 bits, which each Newton step doubles.
  for (int step = 0; step < 5; ++step) inverse *= 2 - order * inverse;
  constants.montgomery_inverse = inverse;
  constants.barrett = static_cast<uint64_t>(~uint128_t{0} / (order << std::countl_zero(order)));
  if (field->element_size() == sizeof(uint64_t)) {
    field->set_toom_weights();
  } else {
    constants.products_per_fold = (low_bits(63) - low_bits(32)) / (order / 2 * (order / 2));
  }
  return field;
}

const Field& Field::gf2() {
  static const Field* const field = binary(1, 1).release();  // Outlives threads still at work.
  return *field;
}

// Lagrange's formula, for the value at 2^limb_bits of a polynomial known at the Toom points.
void Field::set_toom_weights() {
  const size_t limbs = limbs_of(constants_.modulus);
  const size_t passes = 2 * limbs - 1;
  for (size_t j = 0; j < passes; ++j) {
    uint64_t weight = -constants_.modulus % constants_.modulus;  // 2^64.
    for (size_t i = 0; i < passes; ++i) {
      if (i == j) continue;
      const auto distance = [&](uint64_t numerator, uint64_t denominator) {
        return subtract(numerator * toom_points[i][1], denominator * toom_points[i][0]);
      };
      weight = multiply(multiply(weight, distance(uint64_t{1} << limb_bits(limbs), 1)),
                        invert(distance(toom_points[j][0], toom_points[j][1])));
    }
    constants_.toom_weights[j] = weight;
  }
}

const Arithmetic& Field::arithmetic() const {
  const ElementwiseKernels& kernels = elementwise_kernels();
  return (is_binary() ? kernels.binary : kernels.prime)[storage_];
}

bool Field::has_zero(const uint8_t* elements, size_t count) const {
  return elementwise_kernels().has_zero[storage_](elements, count);
}

Field::Multiplier Field::multiplier(bool packed) const {
  const Tier tier = active_tier();
  if (packed) return {bit_kernels(tier).product, constants_};
  if (is_binary()) {
    const BinaryProduct& product = binary_products(tier).by_storage[storage_];
    FieldConstants constants = constants_;
    if (product.maps_size != 0) {
      constants.maps = maps_[static_cast<size_t>(tier)].get(
          product.maps_size, [&](uint8_t* maps) { product.fill_maps(constants_, maps); });
    }
    return {product.kernel, constants};
  }
  size_t index = 0;
  while (largest_ > low_bits(prime_product_bits[index])) ++index;
  return {prime_products(tier).by_width[index], constants_};
}

uint64_t Field::subtract(uint64_t a, uint64_t b) const {
  return is_binary() ? a ^ b : subtract_modulo(a, b, constants_.modulus);
}

uint64_t Field::multiply(uint64_t a, uint64_t b) const {
  if (!is_binary()) return multiply_modulo(constants_, a, b);
  return is_gf2() ? a & b : element_kernels().multiply_polynomials(constants_, a, b);
}

uint64_t Field::invert(uint64_t a) const {
  if (inverses_.is_filled() && a <= largest_) {
    return load_element(inverses() + a * element_size(), element_size());
  }
  if (is_binary()) return invert_polynomial(a & largest_, constants_.degree, constants_.modulus);
  return invert_modulo(constants_, a);
}

// Montgomery's trick as a tree, so that each level is a vector product: 1/x = y / (x y).
void Field::invert_together(uint8_t* out, const uint8_t* a, size_t count) const {
  const size_t size = element_size();
  const ElementwiseKernel multiply = arithmetic().multiply;
  alignas(cache_line) std::array<uint8_t, 2 * inversion_batch * sizeof(uint64_t)> tree;
  const size_t leaves = std::bit_ceil(count);
  // The level of n products starts at element n.
  const auto level = [&](size_t n) { return tree.data() + n * size; };
  std::memcpy(level(leaves), a, count * size);
  fill_elements(level(leaves + count), size, leaves - count, 1);
  for (size_t n = leaves / 2; n > 0; n /= 2) {
    multiply(constants_, level(n), level(2 * n), level(3 * n), n);
  }
  store_element(level(1), size, invert(load_element(level(1), size)));
  for (size_t n = 1; n < leaves; n *= 2) {
    // The level below is spent, and holds one half while the other is still needed.
    multiply(constants_, level(0), level(n), level(3 * n), n);
    multiply(constants_, level(3 * n), level(n), level(2 * n), n);
    std::memcpy(level(2 * n), level(0), n * size);
  }
  std::memcpy(out, level(leaves), count * size);
}

// As long as the look-up kernels need.
const uint8_t* Field::inverses() const {
  const size_t size = element_size();
  const size_t entries = std::max<size_t>(std::bit_ceil(largest_ + 1), 256);
  return inverses_.get(entries * size, [&](uint8_t* table) {
    with_element_type(size, [&]<class T>(T) {
      for (size_t i = 0; i < entries; ++i) store(table + i * sizeof(T), static_cast<T>(i));
    });
    for (size_t first = 1; first <= largest_; first += inversion_batch) {
      uint8_t* batch = table + first * size;
      invert_together(batch, batch, smaller(inversion_batch, largest_ + 1 - first));
    }
  });
}

void Field::expect_inversions(size_t count) const {
  if (largest_ >= (is_binary() ? max_binary_table : max_prime_table)) return;
  if (inversions_.fetch_add(count, std::memory_order_relaxed) + count >= largest_ / 8) {
    static_cast<void>(inverses());
  }
}

void Field::invert(uint8_t* out, const uint8_t* a, size_t count) const {
  const size_t size = element_size();
  if (largest_ <= 2) {
    std::memmove(out, a, count);
  } else if (inverses_.is_filled()) {
    element_kernels().look_up[storage_](out, a, count, inverses(), std::bit_width(largest_));
  } else {
    for (size_t first = 0; first < count; first += inversion_batch) {
      invert_together(out + first * size, a + first * size,
                      smaller(inversion_batch, count - first));
    }
  }
}

}  // namespace fewbits
