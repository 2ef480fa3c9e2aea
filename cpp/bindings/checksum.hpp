// Condensed bytes as the arguments of zlib.crc32.
#pragma once

#include "bindings/gil.hpp"
#include "bytes/checksum.hpp"

namespace fewbits::bindings {

// `complete` makes the last additions to the data, through the condenser.
template <class Complete>
pybind11::tuple condensed(std::span<const uint8_t> data, uint32_t value, const Complete& complete) {
  const Condensed result = run_released(real(data.size()) / 8, [&] {
    Condenser condenser(data, value);
    complete(condenser);
    return condenser.finish();
  });
  const auto* bytes = reinterpret_cast<const char*>(result.bytes.data());
  return pybind11::make_tuple(pybind11::bytes(bytes, result.bytes.size()), result.value);
}

}  // namespace fewbits::bindings
