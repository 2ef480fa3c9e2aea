#include "gof/reports.hpp"

#include <bit>
#include <cstring>
#include <stdexcept>

#include "field/field.hpp"
#include "gof/kernels.hpp"
#include "random/splitmix.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::gof {
namespace {

constexpr size_t block = 512;
constexpr double cycles_per_user = 5;

// Runs body(T{}) for the type of a column's items.
template <class Body>
void with_item_type(const Column& column, const Body& body) {
  with_element_type(column.item_size, [&]<class T>(T) {
    column.is_signed ? body(std::make_signed_t<T>{}) : body(T{});
  });
}

// Negative items wrap round.
template <class T>
uint64_t item(const Column column, size_t index) {
  return static_cast<uint64_t>(
      load<T>(column.data + static_cast<ptrdiff_t>(index) * column.stride));
}

// The groups of up to `block` users.
void assign_block(const Channel& channel, uint64_t key, const Column ids, size_t first,
                  size_t count, uint64_t* groups) {
  if (channel.groups() == 1) return void(std::fill_n(groups, count, 0));
  const uint64_t* words = groups;
  if (ids.item_size == sizeof(uint64_t) && ids.stride == sizeof(uint64_t)) {
    words = reinterpret_cast<const uint64_t*>(ids.data + first * sizeof(uint64_t));
  } else {
    with_item_type(ids, [&]<class T>(T) {
      for (size_t i = 0; i < count; ++i) groups[i] = item<T>(ids, first + i);
    });
  }
  gof_kernels().assign(words, count, random::mix(key), channel.groups(), groups);
}

// These two take copies, so the compiler knows that their stores change no argument.
template <class Symbol, class Report>
void encode_block(const Column symbols, size_t first, std::span<const uint64_t> groups,
                  std::span<const uint32_t> places, const uint32_t* windows, Report* reports) {
  const size_t count = groups.size();
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) {
    const uint64_t symbol = item<Symbol>(symbols, first + i);
    if (symbol >= places.size()) throw std::out_of_range("a symbol is out of range");
    reports[i] = static_cast<Report>(report_at(windows, places[symbol], groups[i]));
  }
}

template <class T>
void count_block(const Column reports, size_t first, std::span<const uint64_t> groups, size_t width,
                 int64_t* counts) {
  const auto entry = [&](size_t i) {
    return groups[i] * width + (item<T>(reports, first + i) & (width - 1));
  };
  // Several addresses are found before any store, since loads may wait for the stores before them.
  constexpr size_t run = 8;
  size_t i = 0;
  for (; i + run <= groups.size(); i += run) {
    uint64_t entries[run];
    for (size_t j = 0; j < run; ++j) entries[j] = entry(i + j);
    for (const uint64_t place : entries) ++counts[place];
  }
  for (; i < groups.size(); ++i) ++counts[entry(i)];
}

// A report is kept if a uniform 64-bit number is below the threshold. That number's leading digits,
// as wide as a report, nearly always decide; the rest are drawn only on a tie.
void add_noise(uint8_t* reports, size_t count, size_t bits, uint64_t threshold,
               random::SecureBits& noise) {
  const size_t size = report_size(bits);
  const size_t coin_bits = 8 * size;
  const size_t reports_per_word = sizeof(uint64_t) / (2 * size);
  const auto cut = static_cast<uint32_t>(threshold >> (word_bits - coin_bits));
  const auto mask = static_cast<uint32_t>(low_bits(bits));
  const auto randomise = gof_kernels().randomise[std::countr_zero(size)];
  constexpr size_t most_at_once = 4 * block;
  uint32_t ties[most_at_once];
  while (count > 0) {
    const auto words = noise.take(ceil_div(smaller(count, most_at_once), reports_per_word));
    const size_t done = smaller(count, words.size() * reports_per_word);
    const size_t tied =
        randomise(reports, done, reinterpret_cast<const uint8_t*>(words.data()), cut, mask, ties);
    for (const uint32_t place : std::span(ties, tied)) {
      const uint64_t word = noise.bits();
      if (word >> coin_bits < (threshold & low_bits(word_bits - coin_bits))) continue;
      const uint64_t substitute = word & mask;
      std::memcpy(reports + place * size, &substitute, size);
    }
    reports += done * size;
    count -= done;
    poll(2 * static_cast<double>(done));
  }
}

// Moves the fields of a word between slots of `slot` bits and slots of `bits`, in log steps.
class Squeezer {
 public:
  Squeezer(size_t slot, size_t bits) : word_width_(word_bits / slot * bits) {
    for (size_t step = 0; slot < word_bits; ++step, slot *= 2, bits *= 2) {
      const uint64_t fields = ~uint64_t{0} / low_bits(2 * slot) * low_bits(bits);
      steps_[step] = {fields, fields << slot, slot - bits};
    }
  }

  [[nodiscard]] size_t word_width() const { return word_width_; }

  [[nodiscard]] uint64_t squeeze(uint64_t word) const {
    for (const Step& step : steps_) word = (word & step.low) | (word & step.high) >> step.gap;
    return word;
  }

  [[nodiscard]] uint64_t spread(uint64_t word) const {
    for (size_t left = std::size(steps_); left-- > 0;) {
      const Step& step = steps_[left];
      word = (word & step.low) | (word << step.gap & step.high);
    }
    return word;
  }

 private:
  // By default it changes nothing.
  struct Step {
    uint64_t low = ~uint64_t{0};
    uint64_t high = 0;
    size_t gap = 0;
  };
  size_t word_width_;
  Step steps_[3];
};

// Zeros past the end.
FEWBITS_INLINE uint64_t word_at(std::span<const uint8_t> bytes, size_t offset) {
  if (offset + sizeof(uint64_t) <= bytes.size()) return load<uint64_t>(&bytes[offset]);
  uint64_t word = 0;
  if (offset < bytes.size()) std::memcpy(&word, &bytes[offset], bytes.size() - offset);
  return word;
}

FEWBITS_INLINE void put_word(std::span<uint8_t> bytes, size_t offset, uint64_t word) {
  if (offset + sizeof(uint64_t) <= bytes.size()) return store(&bytes[offset], word);
  if (offset < bytes.size()) std::memcpy(&bytes[offset], &word, bytes.size() - offset);
}

// Runs body(offset) for each word of `size` bytes, in order.
template <class Body>
FEWBITS_INLINE void for_each_word(size_t size, const Body& body) {
  for_each_polled(ceil_div(size, sizeof(uint64_t)), 8,
                  [&](size_t i) { body(i * sizeof(uint64_t)); });
}

}  // namespace

uint64_t hash_bytes(std::string_view bytes) {
  const std::span content(reinterpret_cast<const uint8_t*>(bytes.data()),
                          bytes.find_last_not_of('\0') + 1);
  uint64_t hash = random::mix(uint64_t{content.size()});
  for (size_t offset = 0; offset < content.size(); offset += sizeof(uint64_t)) {
    hash = random::mix(hash ^ word_at(content, offset));
  }
  return hash;
}

size_t report_size(size_t bits) { return std::bit_ceil(ceil_div(bits, 8)); }

void assign_groups(const Channel& channel, uint64_t key, const Column& ids, uint32_t* groups) {
  parallel_pieces(ids.count, block, cycles_per_user, [&](size_t first, size_t count) {
    uint64_t wide[block];
    assign_block(channel, key, ids, first, count, wide);
    std::copy_n(wide, count, groups + first);
  });
}

void tally(const Channel& channel, uint64_t key, const Column& reports, const Column& ids,
           int64_t* table) {
  // Each further thread needs a table of its own, which must be small beside its share of reports.
  const size_t entries = channel.entries();
  const size_t threads = smaller(threads_for(cycles_per_user * static_cast<double>(ids.count)),
                                 1 + ids.count / (16 * entries));
  std::vector<std::vector<int64_t>> spares(threads - 1);
  const size_t share = ceil_div(ids.count, threads);
  parallel_for(threads, threads, [&](size_t task) {
    if (task > 0) spares[task - 1].resize(entries);
    int64_t* counts = task > 0 ? spares[task - 1].data() : table;
    const size_t end = smaller(ids.count, (task + 1) * share);
    for (size_t first = task * share; first < end; first += block) {
      const size_t count = smaller(block, end - first);
      uint64_t groups[block];
      assign_block(channel, key, ids, first, count, groups);
      with_element_type(reports.item_size, [&]<class T>(T) {
        count_block<T>(reports, first, {groups, count}, channel.reports(), counts);
      });
      poll(cycles_per_user * block);
    }
  });
  for (const std::vector<int64_t>& spare : spares) {
    for (size_t i = 0; i < entries; ++i) table[i] += spare[i];
  }
}

Encoder::Encoder(const Channel& channel, std::span<const uint32_t> cells, uint64_t key)
    : channel_(channel),
      windows_(channel.groups() > 1 ? channel.windows() : nullptr),
      places_(cells.begin(), cells.end()),
      key_(key) {
  if (places_.empty() || std::ranges::max(places_) >= channel.cells()) {
    throw std::invalid_argument("the map must send symbols to the channel's cells");
  }
  if (windows_ == nullptr) return;
  for (uint32_t& place : places_) place = channel.place(place);
}

void Encoder::encode(const Column& symbols, const Column& ids, random::SecureBits& noise,
                     uint8_t* reports) const {
  const size_t size = report_size(channel_.bits());
  parallel_pieces(ids.count, block, cycles_per_user, [&](size_t first, size_t count) {
    uint64_t groups[block];
    assign_block(channel_, key_, ids, first, count, groups);
    with_item_type(symbols, [&]<class Symbol>(Symbol) {
      with_element_type(size, [&]<class Report>(Report) {
        encode_block<Symbol>(symbols, first, {groups, count}, places_, windows_,
                             reinterpret_cast<Report*>(reports) + first);
      });
    });
  });
  if (const auto threshold = channel_.threshold()) {
    add_noise(reports, ids.count, channel_.bits(), *threshold, noise);
  }
}

void pack(std::span<const uint8_t> reports, size_t bits, std::span<uint8_t> packed) {
  const Squeezer squeezer(8 * report_size(bits), bits);
  uint64_t pending = 0;
  size_t filled = 0;
  size_t written = 0;
  for_each_word(reports.size(), [&](size_t offset) {
    const uint64_t field = squeezer.squeeze(word_at(reports, offset));
    pending |= field << filled;
    const size_t room = word_bits - filled;
    filled = (filled + squeezer.word_width()) % word_bits;
    if (squeezer.word_width() < room) return;
    put_word(packed, written, pending);
    written += sizeof(uint64_t);
    pending = field >> 1 >> (room - 1);
  });
  put_word(packed, written, pending);
}

void unpack(std::span<const uint8_t> packed, size_t bits, std::span<uint8_t> reports) {
  const Squeezer squeezer(8 * report_size(bits), bits);
  for_each_word(reports.size(), [&](size_t offset) {
    // A field never spills out of the word at its first byte: it is whole bytes, or at most 60 bits
    // that start on a multiple of 4, or at most 52.
    const size_t start = offset / sizeof(uint64_t) * squeezer.word_width();
    const uint64_t field = word_at(packed, start / 8) >> start % 8;
    put_word(reports, offset, squeezer.spread(field & low_bits(squeezer.word_width())));
  });
}

}  // namespace fewbits::gof
