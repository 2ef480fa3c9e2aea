"""The collector of groups, in the rounds at which the core's floats would lose digits."""

import math
from decimal import Context, Decimal, localcontext
from functools import lru_cache

_UNDERFLOW = 746


@lru_cache(maxsize=4096)
def by_exclusion(d: int, distinct: int, group: int, rounds: int) -> tuple[float, float, float]:
    """(pmf, cdf, sf) for d types by inclusion and exclusion, with as many digits as it cancels."""
    least = d - distinct + 1
    missing = d * math.exp(rounds * math.log1p(-group / d)) if least == 1 else 0
    if missing > _UNDERFLOW:
        # The events that types are seen are negatively associated: cdf <= exp(-missing).
        return 0.0, 0.0, 1.0
    digits = 30 + len(str(d)) + int(1.3 * missing)
    with localcontext(Context(prec=digits)):
        subsets = Decimal(math.comb(d, least))
        avoided = math.comb(d - group, least) / subsets
        mass = above = Decimal(0)
        for size in range(least, d - group + 1):
            term = subsets * avoided ** (rounds - 1)
            mass += term * (1 - avoided)
            above += term * avoided
            if abs(term) <= min(abs(above), Decimal(1)).scaleb(-digits):
                break
            subsets *= Decimal(-size * (d - size)) / ((size + 1 - least) * (size + 1))
            avoided *= Decimal(d - group - size) / (d - size)
        return float(mass), float(1 - above), float(above)
