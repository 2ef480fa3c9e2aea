// Between reals and the integers that noise is added to.
#pragma once

#include <bit>
#include <stdexcept>

#include "runtime/basics.hpp"

namespace fewbits::privacy {

// Multiplies finite doubles by one positive double, with no error but the rounding to an integer.
class Scale {
 public:
  explicit Scale(double factor) : factor_(factor) {}

  // Halves round away from zero. A result of 2^126 or more in magnitude may be refused.
  int128_t operator()(double value) const {
    const Parts parts(value);
    const uint128_t product = uint128_t{parts.digits} * factor_.digits;
    const int shift = parts.exponent + factor_.exponent;
    if (shift < -107 || product == 0) return 0;
    if (shift > 21) throw std::range_error("a scaled value is too large for 128 bits");
    const auto magnitude =
        static_cast<int128_t>(shift >= 0 ? product << shift : ((product >> (-shift - 1)) + 1) >> 1);
    return value < 0 ? -magnitude : magnitude;
  }

 private:
  // The magnitude is digits * 2^exponent.
  struct Parts {
    explicit Parts(double value) {
      const auto word = std::bit_cast<uint64_t>(value);
      const auto field = static_cast<int>(word >> 52 & low_bits(11));
      digits = (word & low_bits(52)) | (field != 0 ? uint64_t{1} << 52 : 0);
      exponent = (field != 0 ? field : 1) - 1075;
    }

    uint64_t digits;
    int exponent;
  };

  Parts factor_;
};

// The nearest double; converting 128 bits takes a library call.
inline double to_real(int128_t value) {
  const auto narrow = static_cast<int64_t>(value);
  return narrow == value ? static_cast<double>(narrow) : static_cast<double>(value);
}

}  // namespace fewbits::privacy
