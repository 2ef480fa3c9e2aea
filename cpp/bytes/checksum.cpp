#include "bytes/checksum.hpp"

#include <algorithm>

#include "bytes/xor.hpp"
#include "runtime/parallel.hpp"

namespace fewbits {
namespace {

constexpr size_t least_condensed_size = 2 * division_period;
// Shorter addends are added first, and divided together while the cache still has them.
constexpr size_t least_fused_size = 1024;

void add_bytes(uint8_t* target, const uint8_t* source, size_t size) {
  if (size != 0) xor_kernels().add_bundle(target, &source, 1, size);
}

}  // namespace

Condenser::Condenser(std::span<const uint8_t> data, uint32_t value) : data_(data), value_(value) {
  if (data.size() < least_condensed_size) return;
  const auto address = reinterpret_cast<uintptr_t>(data.data());
  head_ = round_up(address + sizeof value, cache_line) - address;
  end_ = data.size() - (address + data.size()) % cache_line - division_period;
  std::ranges::fill(quotient_, 0);
}

size_t Condenser::unit_below(size_t offset) const {
  const size_t body = std::clamp(offset, head_, end_) - head_;
  return head_ + body - body % division_unit;
}

// Calls divide(last place, offset) on pieces that each lie within a period.
template <class Divide>
void Condenser::advance(size_t stop, const Divide& divide) {
  while (done_ < stop) {
    const size_t size = smaller(stop - done_, division_period - place_);
    divide(place_ + size, done_);
    done_ += size;
    place_ = (place_ + size) % division_period;
    poll(real(size) / 8);
  }
}

void Condenser::divide_to(size_t stop) {
  const auto divide = division_kernel().divide;
  if (done_ == 0) {
    // Leading zeros make whole units of a copy of the head, which also takes the starting value.
    uint8_t padded[2 * cache_line]{};
    uint8_t* const start = std::end(padded) - head_;
    std::copy_n(data_.data(), head_, start);
    store(start, load<uint32_t>(start) ^ ~value_);
    // The last period is to be whole.
    place_ = division_period - (end_ - head_ + sizeof padded) % division_period;
    for (size_t i = 0; i < sizeof padded; i += division_unit) {
      place_ %= division_period;
      divide(quotient_, place_, place_ + division_unit, padded + i);
      place_ += division_unit;
    }
    place_ %= division_period;
    done_ = head_;
  }
  advance(stop, [&](size_t last, size_t at) { divide(quotient_, place_, last, &data_[at]); });
}

void Condenser::add(uint8_t* target, std::span<const uint8_t> addend) {
  const auto offset = static_cast<size_t>(target - data_.data());
  const size_t start = unit_below(offset + division_unit - 1);
  const size_t stop = unit_below(offset + addend.size());
  if (stop < start + least_fused_size) {
    add_bytes(target, addend.data(), addend.size());
    if (stop > done_ + division_period) divide_to(stop);
    return;
  }
  add_bytes(target, addend.data(), start - offset);
  divide_to(start);
  const auto add_and_divide = division_kernel().add_and_divide;
  advance(stop, [&](size_t last, size_t at) {
    add_and_divide(quotient_, place_, last, target + (at - offset), &addend[at - offset]);
  });
  const auto rest = addend.subspan(stop - offset);
  add_bytes(target + (stop - offset), rest.data(), rest.size());
}

Condensed Condenser::finish() {
  std::vector<uint8_t> remainder(data_.begin() + static_cast<ptrdiff_t>(end_), data_.end());
  if (end_ == 0) return {std::move(remainder), value_};
  divide_to(end_);
  for (const size_t tap : division_taps) {
    add_bytes(remainder.data(), quotient_ + tap, division_period - tap);
  }
  return {std::move(remainder), ~uint32_t{0}};
}

}  // namespace fewbits
