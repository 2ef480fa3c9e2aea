// For tier files: the loss -log f(x) of each link and its derivatives, in single precision.
#pragma once

#include <numbers>

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER::links {

using Bits = Lanes<uint32_t>;

inline constexpr uint32_t sign_bit = 1U << 31;
inline constexpr int mantissa_bits = 23;

FEWBITS_INLINE Floats splat(float value) { return value - Floats{}; }
FEWBITS_INLINE Floats larger(Floats a, Floats b) { return a > b ? a : b; }
FEWBITS_INLINE Floats magnitude(Floats x) { return Floats(Bits(x) & ~sign_bit); }

// The coefficients begin with the highest power's.
template <size_t Count>
FEWBITS_INLINE Floats polynomial(Floats x, const float (&coefficients)[Count]) {
  Floats value = splat(coefficients[0]);
  FEWBITS_UNROLL
  for (size_t i = 1; i < Count; ++i) value = multiply_add(value, x, splat(coefficients[i]));
  return value;
}

// exp(x) for x <= 0, but at least exp(-30), which keeps slow subnormal numbers out of the sums.
FEWBITS_INLINE Floats decay(Floats x) {
  constexpr float rounder = 0x1.8p23F;
  x = larger(x, splat(-30));
  const Floats shifted = multiply_add(x, splat(std::numbers::log2e_v<float>), splat(rounder));
  const Floats rest = multiply_add(shifted - rounder, splat(-std::numbers::ln2_v<float>), x);
  const Floats power = polynomial(rest, {1 / 720.F, 1 / 120.F, 1 / 24.F, 1 / 6.F, 0.5F, 1.F, 1.F});
  return Floats(Bits(power) + (Bits(shifted) << mantissa_bits));
}

// log x for positive normal numbers, from log m = 2 atanh((m - 1) / (m + 1)).
FEWBITS_INLINE Floats logarithm(Floats x) {
  constexpr int32_t root_half = 0x3f3504f3;
  const auto exponent = (Lanes<int32_t>(x) - root_half) >> mantissa_bits;
  const auto mantissa = Floats(Bits(x) - (Bits(exponent) << mantissa_bits));
  const Floats s = (mantissa - 1) / (mantissa + 1);
  return multiply_add(__builtin_convertvector(exponent, Floats), splat(std::numbers::ln2_v<float>),
                      s * polynomial(s * s, {2 / 7.F, 2 / 5.F, 2 / 3.F, 2.F}));
}

// 1 / sqrt(x): halving the exponent is within 4%, and each Newton step squares the error.
FEWBITS_INLINE Floats inverse_root(Floats x) {
  auto root = Floats(0x5f3759dfU - (Bits(x) >> 1));
  const Floats half = x * -0.5F;
  FEWBITS_UNROLL
  for (int step = 0; step < 3; ++step) root *= multiply_add(half * root, root, splat(1.5F));
  return root;
}

// The compiler drops whichever of these its caller does not read.
struct Terms {
  // The loss is this plus the logarithm of a factor in [1, 2], so that many can share one.
  Floats loss;
  Floats loss_factor;
  Floats score;  // The slope of log f.
  Floats curvature;
};

// The logit at which f is about the mean of f over a normal law, and the weight of the curvature
// there: about that logit's slope in the law's mean.
struct Moderated {
  Floats logit;
  Floats slope;
};

struct Logistic {
  // As `moderated_logit` in predictor.cpp.
  FEWBITS_INLINE static Moderated moderate(Floats mean, Floats variance) {
    const Floats shrink =
        inverse_root(multiply_add(variance, splat(std::numbers::pi_v<float> / 8), splat(1)));
    const Floats x = shrink * mean;
    const Floats share = multiply_add(-shrink, shrink, splat(1));
    const Floats bend = share * polynomial(share, {0.01F, 0.008F}) * (x * x);
    return {multiply_add(x, bend, x), multiply_add(3 * shrink, bend, shrink)};
  }

  FEWBITS_INLINE static Terms at(Floats x) {
    const Floats odds = decay(-magnitude(x));
    const Floats likelier = 1 / (1 + odds);
    const Floats rarer = odds * likelier;
    return {larger(-x, Floats{}), 1 + odds, x > 0 ? rarer : likelier, rarer * likelier};
  }
};

struct Probit {
  FEWBITS_INLINE static Moderated moderate(Floats mean, Floats variance) {
    const Floats shrink = inverse_root(1 + variance);
    // The curvature at this logit is less than its mean over a wide law. Left so, it would let a
    // table with few columns spend a factor on each.
    const Floats share = multiply_add(-shrink, shrink, splat(1));
    return {shrink * mean, shrink * multiply_add(share * share, splat(0.3F), splat(1))};
  }

  FEWBITS_INLINE static Terms at(Floats x) {
    constexpr float peak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
    const Floats distance = magnitude(x);
    // The normal hazard rate less the distance: a least-squares fit, with relative error 1e-6.
    const Floats t = 4 / (4 + distance);
    const Floats excess =
        t * polynomial(t, {-0.460841577F, 1.81303989F, -2.55360014F, 1.58158891F, -0.659140203F,
                           0.219548475F, 0.137343218F, 0.219977341F, 0.249967911F, 0.25000019F});
    const Floats hazard = distance + excess;
    const Floats half_square = 0.5F * x * x;
    const Floats density = peak * decay(-half_square);
    const Floats right_score = density * hazard / (hazard - density);
    const auto is_right = x > 0;
    const Floats score = is_right ? right_score : hazard;
    const Floats inverse_mass = is_right ? hazard / (hazard - density) : hazard * (1 / peak);
    return {logarithm(inverse_mass) + (is_right ? Floats{} : half_square), splat(1), score,
            score * (is_right ? score + distance : excess)};
  }
};

}  // namespace fewbits::FEWBITS_TIER::links
