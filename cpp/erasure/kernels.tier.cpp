#include "erasure/kernels.hpp"

#include "field/element_maps.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

// Shards are too many for the processor to foresee. So passes over slots fetch the strips of shards
// that come later, and memory works while the arithmetic does.
class Forecast {
 public:
  // The shards that one pass fetches.
  static constexpr size_t batch = 2;

  FEWBITS_INLINE Forecast(const Transform& transform, size_t offset, size_t width)
      : visits_(transform.visits),
        count_(transform.visit_count),
        offset_(offset),
        width_(width),
        // The strip before this one has fetched the first shards.
        next_(smaller(most_ahead, count_ - 1)),
        ahead_(next_) {}

  FEWBITS_INLINE void visited(size_t count) { ahead_ -= smaller(ahead_, count); }

  [[nodiscard]] FEWBITS_INLINE bool has_room() const { return ahead_ + batch <= most_ahead; }
  // A pass that itself waits on memory fetches only then.
  [[nodiscard]] FEWBITS_INLINE bool is_behind() const { return ahead_ < batch; }

  // What to fetch next. As a number, the address may pass the shard's end.
  FEWBITS_INLINE uintptr_t take() {
    const uintptr_t address = reinterpret_cast<uintptr_t>(visits_[next_]) + offset_;
    ++ahead_;
    if (++next_ == count_) {
      next_ = 0;
      offset_ += width_;
    }
    return address;
  }

 private:
  // More would evict each other where shards lie a power of two apart.
  static constexpr size_t most_ahead = 8;

  const uint8_t* const* visits_;
  size_t count_;
  size_t offset_;
  size_t width_;
  size_t next_;
  size_t ahead_;
};

// A vector of symbols, as the planes of their bytes. Slots hold them so.
template <size_t Size>
struct Symbols {
  Words planes[Size];

  // From `offset` bytes into a shard, which holds all of them unless `Clipped`.
  template <bool Clipped>
  FEWBITS_INLINE static Symbols read(Shard shard, size_t offset) {
    Symbols symbols;
    FEWBITS_UNROLL
    for (size_t i = 0; i < Size; ++i, offset += vector_size) {
      symbols.planes[i] =
          Clipped ? load_clipped(shard.data, offset, shard.size) : load<Words>(shard.data + offset);
    }
    transpose_fields<8>(symbols.planes);
    return symbols;
  }

  // To such a place in a shard of `size` bytes.
  template <bool Clipped>
  FEWBITS_INLINE void write(uint8_t* shard, size_t offset, size_t size) const {
    Symbols symbols = *this;
    transpose_fields<8>(symbols.planes);
    FEWBITS_UNROLL
    for (size_t i = 0; i < Size; ++i, offset += vector_size) {
      if constexpr (Clipped) {
        store_clipped(shard, offset, size, symbols.planes[i]);
      } else {
        store(shard + offset, symbols.planes[i]);
      }
    }
  }

  FEWBITS_INLINE static Symbols at(const uint8_t* place) {
    Symbols symbols;
    FEWBITS_UNROLL
    for (size_t i = 0; i < Size; ++i) symbols.planes[i] = load<Words>(place + i * vector_size);
    return symbols;
  }

  FEWBITS_INLINE void put(uint8_t* place) const {
    FEWBITS_UNROLL
    for (size_t i = 0; i < Size; ++i) store(place + i * vector_size, planes[i]);
  }

  FEWBITS_INLINE Symbols operator+(const Symbols& other) const {
    Symbols sum;
    FEWBITS_UNROLL
    for (size_t i = 0; i < Size; ++i) sum.planes[i] = planes[i] ^ other.planes[i];
    return sum;
  }
};

template <size_t Size>
class Factor {
 public:
  FEWBITS_INLINE Factor(const uint8_t* table, uint16_t element) {
    ByteMap maps[Size * Size];
    ElementMaps<Size>::write(reinterpret_cast<uint8_t*>(maps), ElementMaps<Size>::row_size, table,
                             reinterpret_cast<const uint8_t*>(&element));
    FEWBITS_UNROLL
    for (size_t i = 0; i < Size * Size * digit_count; ++i) {
      tables_[i] = digit_table(maps[i / digit_count], i % digit_count);
    }
  }

  FEWBITS_INLINE Symbols<Size> operator()(const Symbols<Size>& symbols) const {
    Symbols<Size> product{};
    FEWBITS_UNROLL
    for (size_t i = 0; i < Size * Size * digit_count; ++i) {
      const size_t map = i / digit_count;
      product.planes[map % Size] ^=
          look_up(tables_[i], digit_of(symbols.planes[map / Size], i % digit_count));
    }
    return product;
  }

 private:
  Words tables_[Size * Size * digit_count];
};

// Where a vector of symbols lies in a strip's slot.
template <size_t Size>
struct InPlanes {
  uint8_t* place;

  [[nodiscard]] FEWBITS_INLINE Symbols<Size> get() const { return Symbols<Size>::at(place); }
  FEWBITS_INLINE void set(const Symbols<Size>& symbols) const { symbols.put(place); }
};

// Likewise in a run of narrow slots, which may end within the vector.
template <size_t Size>
struct InRun {
  uint8_t* run;
  size_t offset;
  size_t size;

  [[nodiscard]] FEWBITS_INLINE Symbols<Size> get() const {
    return Symbols<Size>::template read<true>({run, size}, offset);
  }
  FEWBITS_INLINE void set(const Symbols<Size>& symbols) const {
    symbols.template write<true>(run, offset, size);
  }
};

// `for_pairs(body)` calls body(place in the target, place in the source) for each vector of
// symbols.
template <size_t Size, class ForPairs>
FEWBITS_INLINE void combine(Action action, const Factor<Size>& times, const ForPairs& for_pairs) {
  using S = Symbols<Size>;
  switch (action) {
    case Action::assign:
      return for_pairs([&](auto target, auto source)
                           FEWBITS_LAMBDA { target.set(times(source.get())); });
    case Action::add:
      return for_pairs([&](auto target, auto source)
                           FEWBITS_LAMBDA { target.set(target.get() + times(source.get())); });
    case Action::forward:
      return for_pairs([&](auto target, auto source) FEWBITS_LAMBDA {
        const S high = source.get();
        const S low = target.get() + times(high);
        target.set(low);
        source.set(low + high);
      });
    case Action::inverse:
      return for_pairs([&](auto target, auto source) FEWBITS_LAMBDA {
        const S low = target.get();
        const S high = low + source.get();
        source.set(high);
        target.set(low + times(high));
      });
    default:
      return for_pairs([](auto target, auto) FEWBITS_LAMBDA { target.set(S{}); });
  }
}

template <size_t Size>
void step_narrow(const FieldConstants& field, Step step, size_t width, uint8_t* slots) {
  const size_t size = step.count * width;
  combine(step.action, Factor<Size>(field.maps, step.factor), [=](const auto& body) FEWBITS_LAMBDA {
    for (size_t at = 0; at < size; at += sizeof(Symbols<Size>)) {
      body(InRun<Size>{slots + step.target * width, at, size},
           InRun<Size>{slots + step.source * width, at, size});
    }
  });
}

template <size_t Size>
struct Strip {
  using S = Symbols<Size>;
  static constexpr size_t unit = round_up(sizeof(S), cache_line);

  const uint8_t* table;
  size_t offset;
  size_t width;
  uint8_t* slots;
  Forecast forecast;

  [[nodiscard]] FEWBITS_INLINE uint8_t* slot(size_t index) const { return slots + index * width; }

  // Calls body(bytes into the strip) for each vector of symbols.
  template <class Body>
  FEWBITS_INLINE void along(bool fetches, const Body& body) {
    if (!fetches) {
      FEWBITS_UNROLL_TWICE
      for (size_t at = 0; at != width; at += sizeof(S)) body(at);
      return;
    }
    uintptr_t later[Forecast::batch];
    for (uintptr_t& address : later) address = forecast.take();
    const auto fetch = [&](size_t at) FEWBITS_LAMBDA {
      for (const uintptr_t address : later) {
        // NOLINTNEXTLINE(*-int-to-ptr)
        __builtin_prefetch(reinterpret_cast<const void*>(address + at), 0, 2);
      }
    };
    for (size_t at = 0; at != width; at += unit) {
      FEWBITS_UNROLL
      for (size_t i = 0; i < unit; i += cache_line) fetch(at + i);
      FEWBITS_UNROLL
      for (size_t i = 0; i < unit; i += sizeof(S)) body(at + i);
    }
    fetch(width - 1);  // A strip that starts inside a cache line ends in one more.
  }

  template <class Body>
  FEWBITS_INLINE void for_pairs(const Step& step, const Body& body) {
    for (size_t i = 0, count = step.count; i < count; ++i) {
      uint8_t* target = slot(step.target + i);
      uint8_t* source = slot(step.source + i);
      along(forecast.has_room(), [&](size_t at) FEWBITS_LAMBDA {
        body(InPlanes<Size>{target + at}, InPlanes<Size>{source + at});
      });
    }
  }

  template <class Scale>
  FEWBITS_INLINE void read(Shard input, uint8_t* target, const Scale& scale) {
    forecast.visited(input.size != 0);
    const auto run = [&]<bool Clipped>() FEWBITS_LAMBDA {
      along(forecast.is_behind(), [&](size_t at) FEWBITS_LAMBDA {
        scale(S::template read<Clipped>(input, offset + at)).put(target + at);
      });
    };
    if (offset + width <= input.size) return run.template operator()<false>();
    run.template operator()<true>();
  }

  template <class Scale>
  FEWBITS_INLINE void write(uint8_t* output, size_t size, const uint8_t* source,
                            const Scale& scale) {
    forecast.visited(1);
    const auto run = [&]<bool Clipped>() FEWBITS_LAMBDA {
      along(forecast.is_behind(), [&](size_t at) FEWBITS_LAMBDA {
        scale(S::at(source + at)).template write<Clipped>(output, offset + at, size);
      });
    };
    if (offset + width <= size) return run.template operator()<false>();
    run.template operator()<true>();
  }

  FEWBITS_INLINE void take(const Transform& transform, Step step) {
    const Factor<Size> times(table, step.factor);
    const auto same = [](const S& symbols) FEWBITS_LAMBDA { return symbols; };
    switch (step.action) {
      case Action::read:
        if (step.factor == 1) return read(transform.inputs[step.source], slot(step.target), same);
        return read(transform.inputs[step.source], slot(step.target), times);
      case Action::write: {
        uint8_t* output = transform.outputs[step.target];
        if (step.factor == 1) return write(output, transform.size, slot(step.source), same);
        return write(output, transform.size, slot(step.source), times);
      }
      default:
        combine(step.action, times,
                [&](const auto& body) FEWBITS_LAMBDA { for_pairs(step, body); });
    }
  }

  static void run(const FieldConstants& field, const Transform& given, size_t offset, size_t width,
                  uint8_t* slots) {
    const Transform transform = given;
    Strip strip{field.maps, offset, width, slots, {transform, offset, width}};
    for (size_t i = 0; i < transform.step_count; ++i) strip.take(transform, transform.steps[i]);
  }

  static constexpr TransformKernel kernel() noexcept {
    return {run, step_narrow<Size>, unit, 1.25 * map_cycles * Size + 0.75 / vector_size};
  }
};

}  // namespace

constinit const TransformKernels transform_kernels{{Strip<1>::kernel(), Strip<2>::kernel()}};

}  // namespace fewbits::FEWBITS_TIER
