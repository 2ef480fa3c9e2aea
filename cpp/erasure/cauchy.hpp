// The systematic Cauchy code: with k data shards, shard i >= k is the sum of shard j / (i XOR j).
#pragma once

#include <span>

#include "field/field.hpp"
#include "linalg/view.hpp"

namespace fewbits {

// Computes the `wanted` shards, as rows of `out`, from k distinct `known` ones, the rows of
// `shards`.
void rebuild_shards(const Field& field, std::span<const size_t> known, const View& shards,
                    std::span<const size_t> wanted, const View& out);

}  // namespace fewbits
