// The key that a simulation draws from `rng=`.
#pragma once

#include <optional>

#include "bindings/direct.hpp"
#include "random/stream.hpp"

namespace fewbits::bindings {

// For None, an int from 0 to 2^63 - 1 or a NumPy generator, which advances by four words.
std::optional<random::Key> key_of(py::handle rng);

}  // namespace fewbits::bindings
