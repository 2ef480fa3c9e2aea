// The systematic Cauchy code: with k data shards, shard i >= k is the sum of shard j / (i XOR j).
#pragma once

#include "erasure/shard_field.hpp"
#include "linalg/product_kernel.hpp"

namespace fewbits {

// Computes the `wanted` shards, as rows of `out`, from k `known` ones in increasing order, the rows
// of `shards`.
void rebuild_shards(const ShardField& symbols, Points known, const View& shards, Points wanted,
                    const View& out);

// Updates row i of `out` with what the data shards from `first_data` on, the rows of `shards`, give
// to shard `first_parity + i`. Its work space holds a coefficient for each pair of their rows.
void update_parity(const ShardField& symbols, size_t first_data, const View& shards,
                   size_t first_parity, const View& out, Update update);

}  // namespace fewbits
