// The rows of an MDS answer: each is a message plus a parity shard of the last messages.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "erasure/cauchy.hpp"
#include "erasure/transform.hpp"
#include "linalg/matrix.hpp"
#include "linalg/product.hpp"
#include "pir/answer.hpp"
#include "runtime/buffer.hpp"

namespace fewbits::pir {
namespace {

constexpr size_t least_tile_bytes = size_t{1} << 17;
constexpr size_t least_transform_bytes = 3 * least_tile_bytes;
// Roughly, what a transform's lists take for each shard.
constexpr size_t listed_bytes = 128;
// Fewer rows are quicker by the product.
constexpr size_t least_narrow_rows = 8;

void copy_padded(uint8_t* target, size_t size, Message message) {
  for (size_t done = 0; done < size; done += bytes_between_polls) {
    const size_t piece = smaller(bytes_between_polls, size - done);
    uint8_t* end = std::ranges::copy(clip(message, done, piece), target + done).out;
    std::fill(end, target + done + piece, 0);
    poll(static_cast<double>(piece) / 4);
  }
}

// The data shards of the code, which are consecutive messages, and some of its parity shards.
struct Block {
  size_t first_message;
  size_t depth;
  size_t first_parity;
  View out;
};

// Some columns of some messages as a matrix. Only those that end too soon are copied.
class Tile {
 public:
  Tile(size_t rows, size_t width) : padding_(rows * width), offsets_(rows) {}

  // It ends with the symbol in which the longest message does.
  View gather(const Messages& messages, size_t first, size_t rows, size_t column, size_t width,
              size_t symbol_size) {
    size_t used = 0;
    for (size_t i = 0; i < rows; ++i) {
      used = std::max(used, round_up(clip(messages[first + i], column, width).size(), symbol_size));
    }
    for (size_t i = 0; i < rows; ++i) {
      const Message part = clip(messages[first + i], column, used);
      uint8_t* spare = padding_.data() + i * used;
      if (part.size() < used) copy_padded(spare, used, part);
      offsets_[i] = static_cast<ptrdiff_t>(
          reinterpret_cast<uintptr_t>(part.size() < used ? spare : part.data()) -
          reinterpret_cast<uintptr_t>(padding_.data()));
    }
    const auto bits = static_cast<uint32_t>(8 * symbol_size);
    return {padding_.data(), 0, rows, used / symbol_size, bits, 0, offsets_.data()};
  }

 private:
  Buffer padding_;
  std::vector<ptrdiff_t> offsets_;
};

// Tile by tile, which bounds the coefficients and the padding held at once.
void write_by_product(const ShardField& code, const Messages& messages, const Block& block) {
  const View& out = block.out;
  // The coefficients, the padding and Strassen's temporaries each take at most this much.
  const size_t tile_bytes = std::max(least_tile_bytes, block.depth * out.columns / 4);
  const Field& field = code.field();
  const size_t symbol_size = field.element_size();
  const auto side = static_cast<size_t>(std::sqrt(tile_bytes / symbol_size));
  const size_t depth = even_part(block.depth, side);
  const size_t height = even_part(out.rows, std::max(depth, size_t{256}));
  const size_t width = round_up(even_part(out.columns, tile_bytes / depth), 2 * cache_line);
  View symbols = out;
  symbols.columns /= symbol_size;
  symbols.bits = field.element_bits();

  Tile tile(depth, smaller(width, out.columns));
  for (size_t column = 0; column < out.columns; column += width) {
    for (size_t shard = 0; shard < block.depth; shard += depth) {
      const View shards =
          tile.gather(messages, block.first_message + shard, smaller(depth, block.depth - shard),
                      column, width, symbol_size);
      const View target = symbols.column_range(column / symbol_size, shards.columns);
      if (shard == 0) {
        const size_t end = smaller(column + width, out.columns);
        const size_t filled = column + shards.row_bytes();
        if (filled < end) clear(out.column_range(filled, end - filled));
      }
      for (size_t row = 0; row < out.rows && !shards.is_empty(); row += height) {
        update_parity(code, shard, shards, block.first_parity + row,
                      target.row_range(row, smaller(height, out.rows - row)),
                      shard == 0 ? Update::assign : Update::add);
      }
    }
  }
}

// The transform pads the messages as it goes.
void write_by_transform(const Field& field, TransformShape shape, const Messages& messages,
                        const Block& block) {
  std::vector<Placed<Shard>> inputs(block.depth);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Message message = messages[block.first_message + i];
    inputs[i] = {i, 1, {message.data(), message.size()}};
  }
  std::vector<Placed<uint8_t*>> outputs(block.out.rows);
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = {block.first_parity + i, 1, block.out.row(i)};
  run_transform(field, shape, inputs, outputs, block.out.columns);
}

std::optional<TransformShape> choose_shape(const Field& field, const Block& block,
                                           size_t most_bytes) {
  std::vector<size_t> inputs(block.depth);
  std::iota(inputs.begin(), inputs.end(), size_t{0});
  std::vector<size_t> outputs(block.out.rows);
  std::iota(outputs.begin(), outputs.end(), block.first_parity);
  return choose_transform(field, inputs, outputs, block.out.columns, most_bytes);
}

void write_block(const ShardField& code, const Messages& messages, const Block& block,
                 size_t most_bytes) {
  const auto shape = choose_shape(code.field(), block, most_bytes);
  if (shape) return write_by_transform(code.field(), *shape, messages, block);
  write_by_product(code, messages, block);
}

void write_narrow(const ShardField& code, const Messages& messages, const Block& block,
                  size_t most_bytes) {
  if (block.out.rows < least_narrow_rows) return write_by_product(code, messages, block);
  const auto input = [&](size_t i) {
    const Message message = messages[block.first_message + i];
    return Shard{message.data(), message.size()};
  };
  run_narrow_transform(code.field(), block.depth, input, block.first_parity, block.out, most_bytes);
}

}  // namespace

void write_parity(const ShardField& code, const Messages& messages, size_t held, size_t first,
                  const View& out) {
  if (out.is_empty()) return;
  const size_t most_bytes = std::max(least_transform_bytes, held * out.columns);
  const auto band = [&](size_t row, size_t rows) {
    return Block{messages.count - held, held, held + first + row, out.row_range(row, rows)};
  };
  // Short rows go in bands, whose lists take half of the work space, or else with no lists.
  const size_t shards = most_bytes / 2 / listed_bytes;
  if (held > shards * 2 / 3) return write_narrow(code, messages, band(0, out.rows), most_bytes);
  const size_t height = even_part(out.rows, shards - held);
  for (size_t row = 0; row < out.rows; row += height) {
    write_block(code, messages, band(row, smaller(height, out.rows - row)), most_bytes);
  }
}

void add_messages(const Messages& messages, size_t first, const View& out, Condenser& condenser) {
  for (size_t row = 0; row < out.rows; ++row) condenser.add(out.row(row), messages[first + row]);
}

void copy_messages(const Messages& messages, size_t first, const View& out) {
  for_messages(out.rows, out.columns,
               [&](size_t row) { copy_padded(out.row(row), out.columns, messages[first + row]); });
}

}  // namespace fewbits::pir
