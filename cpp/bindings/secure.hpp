// How a binding draws privacy randomness. `source` comes from fewbits._secure.byte_source.
#pragma once

#include <cstring>
#include <string_view>

#include "bindings/common.hpp"
#include "random/secure.hpp"

namespace fewbits::bindings {

// The result may be used with or without the GIL, and must not outlive `source`.
inline random::SecureBits secure_bits(const py::function& source, size_t expected_words) {
  const auto fill = [&source](std::span<uint8_t> block) {
    const py::gil_scoped_acquire acquire;
    const py::bytes fresh = source(block.size());
    const std::string_view bytes(fresh);
    require(bytes.size() == block.size(), "the source gave the wrong number of bytes");
    std::memcpy(block.data(), bytes.data(), block.size());
  };
  return {fill, expected_words};
}

}  // namespace fewbits::bindings
