// Matrix products over GF(p): exact integer sums, reduced once per block of depth.
#include "field/half_word_primes.hpp"
#include "field/kernels.hpp"
#include "field/short_primes.hpp"
#include "field/wide_primes.hpp"

namespace fewbits::FEWBITS_TIER {

constinit const PrimeProducts prime_products{
    {kernel_of<Short<uint8_t, false>>(), kernel_of<Short<uint16_t, false>>(),
     kernel_of<Short<uint16_t, true>>(), kernel_of<ShortLimbs>(), kernel_of<HalfWord>(),
     kernel_of<Toom<2>>(), kernel_of<Toom<3>>()}};

}  // namespace fewbits::FEWBITS_TIER
