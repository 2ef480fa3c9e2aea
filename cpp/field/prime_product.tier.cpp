// Matrix products over GF(p): exact integer sums, reduced once per block of depth.
#include "field/fermat_prime.hpp"
#include "field/half_word_primes.hpp"
#include "field/kernels.hpp"
#include "field/short_primes.hpp"
#include "field/wide_primes.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

void multiply_below_23_bits(const FieldConstants& field, const Product& product, uint8_t* scratch) {
  if (field.modulus == Fermat::prime) return multiply_tiled<Fermat>(field, product, scratch);
  multiply_tiled<ShortLimbs>(field, product, scratch);
}

}  // namespace

constinit const PrimeProducts prime_products{
    {kernel_of<Short<uint8_t, false>>(), kernel_of<Short<uint16_t, false>>(),
     kernel_of<Short<uint16_t, true>>(), kernel_of<ShortLimbs>(multiply_below_23_bits),
     kernel_of<HalfWord>(), kernel_of<Toom<2>>(), kernel_of<Toom<3>>()}};

}  // namespace fewbits::FEWBITS_TIER
