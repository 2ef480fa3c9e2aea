// Matrix products over GF(2^m).
#include "field/element_maps.hpp"
#include "field/kernels.hpp"
#include "field/reduction.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

// Up to 32 bits: byte maps between planes.
template <size_t Size>
struct Planes {
  static constexpr size_t row_step = 1;
  static constexpr size_t rows = tile_rows / Size;
  static constexpr size_t columns = tile_width * vector_size;
  static constexpr size_t depth_step = 1;
  static constexpr size_t max_depth = 128 / Size;
  static constexpr size_t pack_depth = 4;
  static constexpr size_t max_area = cache_budget / (digit_count * Size);
  static constexpr double cycles = map_cycles * Size * Size;
  // The rows of the right operand that a processor can read ahead in at once.
  static constexpr size_t max_streams = 32;
  static constexpr size_t maps_per_step = rows * Size;
  static constexpr size_t left_size = max_depth * Size * maps_per_step * sizeof(ByteMap);
  static constexpr size_t right_size(size_t depth) {
    return depth * Size * step_vectors * vector_size;
  }

  using Maps = ElementMaps<Size>;

  FieldConstants field;

  void pack_left(uint8_t* out, const View& a) const {
    const uint8_t* const table = field.maps;
    for (size_t i = 0; i < a.rows; ++i) {
      const uint8_t* element = a.row(i);
      uint8_t* target = out + i * Maps::row_size;
      for (size_t k = a.columns; k > 0; --k, element += Size, target += rows * Maps::element_size) {
        Maps::write(target, rows * Maps::row_size, table, element);
      }
    }
  }

  FEWBITS_INLINE static void load_planes(Words (&planes)[tile_width][Size], const uint8_t* row,
                                         size_t size) {
    FEWBITS_UNROLL
    for (size_t vector = 0; vector < tile_width; ++vector) {
      FEWBITS_UNROLL
      for (size_t i = 0; i < Size; ++i) {
        planes[vector][i] = load_clipped(row, (vector * Size + i) * vector_size, size);
      }
      transpose_fields<8>(planes[vector]);
    }
  }

  template <size_t Height>
  FEWBITS_INLINE static void store_planes(const View& c, size_t size, const Sums<Height>& sums,
                                          Update update) {
    FEWBITS_UNROLL
    for (size_t i = 0; i < Height / Size; ++i) {
      uint8_t* row = c.row(i);
      FEWBITS_UNROLL
      for (size_t vector = 0; vector < tile_width; ++vector) {
        Words planes[Size];
        FEWBITS_UNROLL
        for (size_t j = 0; j < Size; ++j) planes[j] = sums[i * Size + j][vector];
        transpose_fields<8>(planes);
        FEWBITS_UNROLL
        for (size_t j = 0; j < Size; ++j) {
          update_xor(row, (vector * Size + j) * vector_size, size, planes[j], update);
        }
      }
    }
  }

  static void pack_right(uint8_t* out, const View& b) {
    auto* step = reinterpret_cast<Words*>(out);
    for (size_t k = 0; k < b.rows; ++k) {
      Words planes[tile_width][Size];
      load_planes(planes, b.row(k), b.columns * Size);
      for (size_t plane = 0; plane < Size; ++plane, step += step_vectors) {
        for (size_t i = 0; i < tile_width; ++i) store_digits(step, i, planes[i][plane]);
      }
    }
  }

  template <size_t Height>
  [[gnu::noinline]] static void tile(const View& c, const uint8_t* left, const uint8_t* right,
                                     size_t depth, Update update) {
    Sums<Height * Size> sums;
    start_sums(sums);
    apply_panel<maps_per_step>(sums, reinterpret_cast<const ByteMap*>(left),
                               reinterpret_cast<const Words*>(right), depth * Size);
    store_planes(c, c.columns * Size, sums, update);
  }

  // For a few rows, which do not repay packing: reading memory then overlaps the arithmetic.
  template <size_t Height>
  [[gnu::noinline]] static void stream(const View& target, const View& b, const uint8_t* left,
                                       Update update) {
    ptrdiff_t offsets[Height];
    for (size_t i = 0; i < Height; ++i) offsets[i] = target.row(i) - target.data;
    const View c{target.data, 0, Height, target.columns, 8 * Size, 0, offsets};
    const size_t depth = b.rows;
    const uint8_t* sources[max_depth];
    for (size_t k = 0; k < depth; ++k) sources[k] = b.row(k);
    const auto run = [&](size_t column, size_t width) FEWBITS_LAMBDA {
      Sums<Height * Size> sums;
      start_sums(sums);
      const auto* maps = reinterpret_cast<const ByteMap*>(left);
      for (size_t k = 0; k < depth; ++k) {
        Words planes[tile_width][Size];
        __builtin_prefetch(sources[k] + column * Size + 4 * cache_line);
        load_planes(planes, sources[k] + column * Size, width * Size);
        FEWBITS_UNROLL
        for (size_t plane = 0; plane < Size; ++plane, maps += maps_per_step) {
          apply_step(sums, maps, [&](size_t digit, size_t vector) FEWBITS_LAMBDA {
            return digit_of(planes[vector][plane], digit);
          });
        }
      }
      store_planes(c.column_range(column, width), width * Size, sums, update);
    };
    size_t column = 0;
    for (; column + columns <= c.columns; column += columns) run(column, columns);
    if (column < c.columns) run(column, c.columns - column);
  }

  static void multiply(const FieldConstants& field, const Product& product, uint8_t* scratch) {
    const auto [c, a, b, update] = product;
    const size_t passes = ceil_div(c.rows, rows);
    if (passes > (b.rows <= max_streams ? 3 : 1))
      return multiply_tiled<Planes>(field, product, scratch);
    for (size_t row = 0; row < c.rows; row += rows) {
      const size_t count = smaller(rows, c.rows - row);
      Planes{field}.pack_left(scratch, a.row_range(row, count));
      with_height<rows>(count, [&]<size_t Height>() {
        stream<Height>(product.c.row_range(row, Height), product.b, scratch, product.update);
      });
    }
  }

  static constexpr BinaryProduct entry() noexcept {
    return {kernel_of<Planes>(multiply), Maps::table_size, Maps::fill_table};
  }
};

// Above 32 bits: sums of carry-less products, reduced once.
struct Carryless {
  using V = CarrylessWords;
  static constexpr size_t row_step = 1;
  static constexpr size_t rows = 4;
  static constexpr size_t columns = sizeof(V) / 8;
  static constexpr size_t depth_step = 1;
  static constexpr size_t max_depth = 256;
  static constexpr size_t pack_depth = 8;
  static constexpr size_t max_area = cache_budget / 8;
  static constexpr double cycles = 4.0 / columns;
  static constexpr size_t left_size = rows * max_depth * 8;
  static constexpr size_t right_size(size_t depth) { return depth * sizeof(V); }

  FieldConstants field;

  void pack_left(uint8_t* out, const View& a) const {
    for (size_t i = 0; i < a.rows; ++i) {
      for (size_t k = 0; k < a.columns; ++k) {
        store(out + (k * rows + i) * 8, a.words(i)[k] << (word_bits - field.degree));
      }
    }
  }

  static void pack_right(uint8_t* out, const View& b) {
    for (size_t k = 0; k < b.rows; ++k) {
      store(out + k * sizeof(V), load_clipped<V>(b.row(k), 0, b.columns * 8));
    }
  }

  template <size_t Height>
  [[gnu::noinline]] void tile(const View& c, const uint8_t* left, const uint8_t* right,
                              size_t depth, Update update) const {
    Halves<V> sums[Height]{};
    for (size_t k = 0; k < depth; ++k) {
      FEWBITS_UNROLL
      for (size_t i = 0; i < Height; ++i) {
        const auto product = multiply_carryless(V{} + load<uint64_t>(left + (k * rows + i) * 8),
                                                load<V>(right + k * sizeof(V)));
        sums[i].low ^= product.low;
        sums[i].high ^= product.high;
      }
    }
    FEWBITS_UNROLL
    for (size_t i = 0; i < Height; ++i) {
      update_xor(c.row(i), 0, c.columns * 8, reduce(field, sums[i]), update);
    }
  }
};

}  // namespace

constinit const BinaryProducts binary_products{{Planes<1>::entry(),
                                                Planes<2>::entry(),
                                                Planes<4>::entry(),
                                                {kernel_of<Carryless>(), 0, nullptr}}};

}  // namespace fewbits::FEWBITS_TIER
