"""Primality and factoring up to 2^64."""

import itertools
import math

# No composite below 2^64 is a strong pseudoprime to all of these bases.
_SMALL_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)


def is_prime(n: int) -> bool:
    """The Miller-Rabin test, which is exact in this range."""
    if n < 2 or any(n % prime == 0 for prime in _SMALL_PRIMES):
        return n in _SMALL_PRIMES
    twos, odd = split_twos(n - 1)
    return all(
        pow(base, odd, n) == 1 or any(pow(base, odd << i, n) == n - 1 for i in range(twos))
        for base in _SMALL_PRIMES
    )


def split_twos(n: int) -> tuple[int, int]:
    """(s, t) with n = 2^s t and t odd."""
    twos = (n & -n).bit_length() - 1
    return twos, n >> twos


def prime_factors(n: int) -> list[int]:
    """The prime factors of `n` in ascending order, with repeats."""
    if n == 1:
        return []
    if is_prime(n):
        return [n]
    divisor = _proper_divisor(n)
    return sorted(prime_factors(divisor) + prime_factors(n // divisor))


def merge_factors(factors: list[int], limit: int) -> list[int]:
    """Multiply neighbouring factors together while their product is at most `limit`."""
    merged: list[int] = []
    for factor in factors:
        if merged and merged[-1] * factor <= limit:
            merged[-1] *= factor
        else:
            merged.append(factor)
    return merged


def _proper_divisor(composite: int) -> int:
    for prime in _SMALL_PRIMES:
        if composite % prime == 0:
            return prime
    attempts = (_pollard_rho(composite, shift) for shift in itertools.count(1))
    return next(divisor for divisor in attempts if divisor != composite)


def _pollard_rho(composite: int, shift: int) -> int:
    """A divisor above 1, which is `composite` itself if this `shift` is unlucky."""
    slow = fast = 2
    divisor = 1
    while divisor == 1:
        slow = (slow * slow + shift) % composite
        fast = ((fast * fast + shift) ** 2 + shift) % composite
        divisor = math.gcd(slow - fast, composite)
    return divisor
