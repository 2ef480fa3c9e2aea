#include "bytes/checksum.hpp"

#include <algorithm>
#include <memory>

#include "bytes/xor.hpp"
#include "runtime/parallel.hpp"

namespace fewbits {

std::vector<uint8_t> condense(std::span<const uint8_t> data, uint32_t value) {
  const auto divide = division_kernel().divide;
  alignas(cache_line) uint8_t quotient[division_period]{};
  const auto take_in = [&](std::span<const uint8_t> periods) {
    for (size_t done = 0; done < periods.size(); done += division_period) {
      divide(quotient, &periods[done]);
      poll(division_period / 8.0);
    }
  };
  // The periods start on a cache line, and the few bytes past them stay as they are.
  const size_t rim = reinterpret_cast<uintptr_t>(std::to_address(data.end())) % cache_line;
  const size_t end = data.size() - rim - division_period;
  // Leading zeros make whole periods of a copy of the head, which also takes the starting value.
  const size_t head = (end - sizeof value) % division_period + sizeof value;
  std::vector<uint8_t> padded(round_up(head, division_period));
  uint8_t* const start = &padded[padded.size() - head];
  std::copy_n(data.data(), head, start);
  store(start, load<uint32_t>(start) ^ ~value);
  take_in(padded);
  take_in(data.subspan(head, end - head));

  std::vector<uint8_t> remainder(data.begin() + static_cast<ptrdiff_t>(end), data.end());
  for (const size_t tap : division_taps) {
    const uint8_t* source = quotient + tap;
    xor_kernels().add_bundle(remainder.data(), &source, 1, division_period - tap);
  }
  return remainder;
}

}  // namespace fewbits
