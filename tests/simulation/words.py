"""A replicate's stream, in Python integers."""

WORD = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15


def split_mix(word):
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB & WORD
    return word ^ word >> 31


def words_of(key, replicate):
    """xoshiro256++, seeded by SplitMix64."""

    def rotated(word, bits):
        return (word << bits | word >> 64 - bits) & WORD

    a, b, c, d = (split_mix(k + (4 * replicate + i + 1) * GOLDEN & WORD) for i, k in enumerate(key))
    while True:
        yield rotated(a + d & WORD, 23) + a & WORD
        a, b, c, d = a ^ d ^ b, b ^ c ^ a, c ^ a ^ (b << 17 & WORD), rotated(d ^ b, 45)
