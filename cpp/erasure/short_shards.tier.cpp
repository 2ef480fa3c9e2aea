// Short shards do not repay making and packing coefficients. With the scales taken out, each is the
// inverse of a sum of two points, and its map is read where it lies in the field's table.
#include "erasure/kernels.hpp"
#include "field/byte_maps.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

FEWBITS_INLINE Words scaled(Words bytes, const ByteMap* maps, const uint8_t* scales, size_t row) {
  if (scales == nullptr) return bytes;
  Words image{};
  FEWBITS_UNROLL
  for (size_t digit = 0; digit < digit_count; ++digit) {
    image ^= look_up(digit_table(maps[scales[row]], digit), digit_of(bytes, digit));
  }
  return image;
}

// The same columns of all inputs, scaled and cut into digits.
struct Panel {
  const ByteMap* maps;
  const uint16_t* inverses;
  const size_t* points;
  size_t depth;
  Words* digits;
  size_t offset;

  FEWBITS_INLINE void pack(View rows, const uint8_t* scales) const {
    for (size_t k = 0; k < depth; ++k) {
      const uint8_t* row = rows.row(k);
      FEWBITS_UNROLL
      for (size_t i = 0; i < tile_width; ++i) {
        const Words bytes = load_clipped(row, offset + i * vector_size, rows.columns);
        store_digits(digits + k * step_vectors, i, scaled(bytes, maps, scales, k));
      }
    }
  }

  template <size_t Height>
  FEWBITS_INLINE void write(const ScaledRows& outputs, size_t first) const {
    Sums<Height> sums;
    start_sums(sums);
    for (size_t k = 0; k < depth; ++k) {
      FEWBITS_UNROLL
      for (size_t row = 0; row < Height; ++row) {
        const ByteMap& map = maps[inverses[outputs.points[first + row] ^ points[k]]];
        FEWBITS_UNROLL
        for (size_t i = 0; i < step_vectors; ++i) {
          sums[row][i % tile_width] ^=
              look_up(digit_table(map, i / tile_width), digits[k * step_vectors + i]);
        }
      }
    }
    FEWBITS_UNROLL
    for (size_t i = 0; i < Height * tile_width; ++i) {
      const size_t row = first + i / tile_width;
      store_clipped(outputs.rows.row(row), offset + i % tile_width * vector_size,
                    outputs.rows.columns,
                    scaled(sums[i / tile_width][i % tile_width], maps, outputs.scales, row));
    }
  }
};

void multiply(const uint8_t* maps, const uint16_t* inverses, const ScaledRows& inputs,
              const ScaledRows& outputs, uint8_t* room) {
  Panel panel{reinterpret_cast<const ByteMap*>(maps), inverses, inputs.points, inputs.rows.rows,
              reinterpret_cast<Words*>(room),         0};
  for (; panel.offset < inputs.rows.columns; panel.offset += tile_width * vector_size) {
    panel.pack(inputs.rows, inputs.scales);
    for (size_t first = 0; first < outputs.rows.rows; first += tile_rows) {
      with_height<tile_rows>(outputs.rows.rows - first, [&]<size_t Height>() FEWBITS_LAMBDA {
        panel.write<Height>(outputs, first);
      });
    }
  }
}

}  // namespace

constinit const ShortKernel short_kernel{multiply, step_vectors * sizeof(Words)};

}  // namespace fewbits::FEWBITS_TIER
