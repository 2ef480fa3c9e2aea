// Sums of messages. A message counts as padded with zeros to the length of the rows it is added to.
#pragma once

#include "bytes/checksum.hpp"
#include "erasure/shard_field.hpp"
#include "linalg/view.hpp"
#include "pir/messages.hpp"
#include "pir/partition.hpp"

namespace fewbits::pir {

// Row i of `out` becomes the sum of part `first + i`.
void sum_parts(const Messages& messages, const Partition& partition, size_t first, const View& out);

// Row i of `out` becomes parity shard `first + i` of the last `held` messages. The work space stays
// below the padded size of those, or a constant if that is more.
void write_parity(const ShardField& code, const Messages& messages, size_t held, size_t first,
                  const View& out);

// Adds message `first + i` to row i of `out`, which the condenser is reading.
void add_messages(const Messages& messages, size_t first, const View& out, Condenser& condenser);

// Row i of `out` becomes message `first + i`.
void copy_messages(const Messages& messages, size_t first, const View& out);

}  // namespace fewbits::pir
