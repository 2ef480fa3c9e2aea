// Single entries of a product modulo a prime, on the scalar multiplier, which needs no setting up.
#pragma once

#include "field/constants.hpp"
#include "linalg/product_kernel.hpp"

namespace fewbits {

// A sum of products of residues.
class WideSum {
 public:
  // The words of `b` are `stride` bytes apart.
  FEWBITS_INLINE void add(const FieldConstants& field, const uint64_t* a, const uint8_t* b,
                          ptrdiff_t stride, size_t count) {
    size_t k = 0;
    // A group of products must fit 128 bits together.
    const auto add_groups = [&]<size_t Group>() __attribute__((always_inline)) {
      for (; k + Group <= count; k += Group) {
        uint128_t group = 0;
#pragma GCC unroll 16
        for (size_t i = 0; i < Group; ++i, b += stride) {
          group += uint128_t{a[k + i]} * load<uint64_t>(b);
        }
        low_ += group;
        carries_ += static_cast<uint64_t>(low_ < group);
      }
    };
    if (field.modulus >> 62 == 0) add_groups.template operator()<16>();
    if (field.modulus >> 63 == 0) add_groups.template operator()<4>();
    add_groups.template operator()<1>();
  }

  [[nodiscard]] FEWBITS_INLINE uint64_t reduced(const FieldConstants& field) const {
    auto high = static_cast<uint64_t>(low_ >> word_bits);
    if (carries_ != 0 || high >= field.modulus) {
      high = reduce_wide(field, uint128_t{carries_} << word_bits | high);
    }
    return reduce_wide(field, uint128_t{high} << word_bits | static_cast<uint64_t>(low_));
  }

 private:
  uint128_t low_ = 0;
  uint64_t carries_ = 0;
};

FEWBITS_INLINE uint64_t scalar_dot(const FieldConstants& field, const uint64_t* a, const uint8_t* b,
                                   ptrdiff_t stride, size_t count) {
  WideSum sum;
  sum.add(field, a, b, stride, count);
  return sum.reduced(field);
}

template <class T>
FEWBITS_INLINE void update_residue(const FieldConstants& field, uint8_t* target, uint64_t value,
                                   Update update) {
  if (update != Update::assign) {
    const auto old = uint64_t{load<T>(target)};
    value = update == Update::add ? add_modulo(old, value, field.modulus)
                                  : subtract_modulo(old, value, field.modulus);
  }
  store(target, static_cast<T>(value));
}

}  // namespace fewbits
