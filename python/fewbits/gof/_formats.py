"""What is stored or sent."""

import struct

from fewbits._envelope import Format

PROTOCOL = Format(b"gofp", "a protocol")
REPORTS = Format(b"gofr", "a batch of reports")
TALLY = Format(b"goft", "a tally")

COUNT = struct.Struct("<Q")
SEED_BYTES = 32
