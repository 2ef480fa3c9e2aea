// The key of an integer seed, without the three objects that NumPy builds on the way to it.
#pragma once

#include "random/stream.hpp"

namespace fewbits::random {

// The first words of numpy.random.PCG64(seed), a stream that NumPy promises never to change.
Key key_of_seed(uint64_t seed);

}  // namespace fewbits::random
