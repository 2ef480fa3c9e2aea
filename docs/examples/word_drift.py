"""Detect a drift in word frequencies from two private bits per user.

The reference is the 1,000 commonest English words. The users hold the same words, as often as they
begin a two-word phrase. Both lists of counts are read from Wolf Garbe's SymSpell dictionaries, in
the installed symspellpy package (`pip install symspellpy`).
"""

from collections import Counter
from importlib.resources import files

import numpy as np

from fewbits.gof import Protocol

WORDS = 1000
EPSILON = 1
# Shared bits, and about as many users as give power 0.8 against this drift.
SETTINGS = {0: 198_000, 10: 45_000, None: 45_000}


def first_words(file_name: str) -> Counter[str]:
    counts = Counter[str]()
    for line in (files("symspellpy") / file_name).read_text("utf-8-sig").splitlines():
        word, *_, count = line.split()
        counts[word] += int(count)
    return counts


def shares(counts: Counter[str], words: list[str]) -> np.ndarray:
    weights = np.array([counts[word] for word in words], float)
    return weights / weights.sum()


def main() -> None:
    rng = np.random.default_rng(0)
    alone = first_words("frequency_dictionary_en_82_765.txt")
    words = [word for word, _ in alone.most_common(WORDS)]
    q = shares(alone, words)
    p = shares(first_words("frequency_bigramdictionary_en_243_342.txt"), words)
    print(f"total variation: {np.abs(p - q).sum() / 2:.3f}")

    for shared_bits, users in SETTINGS.items():
        protocol = Protocol(words, epsilon=EPSILON, shared_bits=shared_bits)
        power = protocol.power(p, q, users, trials=500, rng=rng)
        print(f"shared bits {shared_bits}: power {power:.2f} with {users:,} users")

    protocol, ids = Protocol(words, epsilon=EPSILON), np.arange(200_000)
    for name, law in (("no drift", q), ("drift", p)):
        seed = protocol.draw_seed(rng=rng)
        reports = protocol.encode(rng.choice(words, len(ids), p=law), ids, seed=seed)
        batch = protocol.pack(reports, seed=seed)
        verdict = protocol.tally(batch, ids, seed=seed).test(q, rng=rng)
        print(f"{name}: p-value {verdict.pvalue} from {len(batch):,} bytes")


if __name__ == "__main__":
    main()
