"""Polynomials over GF(2), held as integers: bit i is the coefficient of x^i."""

import numbers
import re
from typing import Any

import numpy as np

from fewbits._validation import as_count, as_unsigned

MAX_DEGREE = 64

# The Conway polynomials of degree 1, 2, ..., without their leading terms.
# fmt: off
_CONWAY_TAILS = (
    0x1, 0x3, 0x3, 0x3, 0x5, 0x1B, 0x3, 0x1D, 0x11, 0x6F, 0x5, 0xEB, 0x1B, 0xA9, 0x35, 0x2D, 0x9,
    0x1403, 0x27, 0x6F3, 0x65, 0x1F61, 0x21, 0x1E6A9, 0x145, 0x45D3, 0x16AD, 0x20E5, 0x5, 0x328AF,
    0x9, 0x8299, 0x3D49, 0x199F7, 0xCA5, 0xDA6163, 0x3F, 0x4727, 0x9EE5, 0xA5B12B, 0x9, 0x47141A67,
    0x59, 0x10B001B, 0x12D841, 0xB24001, 0x21, 0x2821D89, 0x55F, 0x380B7755, 0x19241, 0x1EA2C493,
    0x47, 0x5EA27A097, 0xE91, 0x244486B1D, 0x292D7F, 0xA7451DEB, 0x7B, 0x3697464A113D, 0x27,
    0x17F3F7043, 0x1C38B1F, 0x247F43CB7,
)
# fmt: on

_TERM = r"(?:([01])\*?)?x(?:(?:\^|\*\*)(\d{1,3}))?|([01])"


def conway(degree: int) -> int:
    return 1 << degree | _CONWAY_TAILS[degree - 1]


def as_polynomial(value: Any, name: str) -> int:
    """From an integer, a string, coefficients (highest degree first) or a polynomial object."""
    if isinstance(value, str):
        return parse(value, name)
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        coefficients = as_unsigned(value, f"the coefficients of {name}", 2, np.uint8)
        if coefficients.ndim != 1:
            raise ValueError(f"{name} must be one-dimensional, got shape {coefficients.shape}")
        return sum(bit << power for power, bit in enumerate(coefficients[::-1].tolist()))
    if isinstance(value, numbers.Number | np.generic | np.ndarray) or not hasattr(value, "__int__"):
        return as_count(value, name)
    # The integer form of a galois.Poly has the order of its field as the radix.
    if (radix := getattr(getattr(value, "field", None), "order", 2)) != 2:
        raise ValueError(f"{name} must have coefficients in GF(2), got GF({radix})")
    return as_count(int(value), name)


def parse(text: str, name: str) -> int:
    polynomial = 0
    for term in "".join(text.split()).replace("-", "+").split("+"):
        match = re.fullmatch(_TERM, term)
        if match is None:
            raise ValueError(
                f"{name} must be a polynomial over GF(2) such as 'x^4 + x + 1', got {text!r}"
            )
        coefficient, exponent, constant = match.groups()
        polynomial ^= int(constant) if constant else int(coefficient or 1) << int(exponent or 1)
    return polynomial


def to_text(polynomial: int) -> str:
    powers = [power for power in range(polynomial.bit_length()) if polynomial >> power & 1]
    terms = [{0: "1", 1: "x"}.get(power, f"x^{power}") for power in reversed(powers)]
    return " + ".join(terms) or "0"


def is_irreducible(polynomial: int) -> bool:
    """Ben-Or's test: x^(2^d) - x is the product of the irreducibles whose degree divides d."""
    x = frobenius = 0b10
    for _ in range((polynomial.bit_length() - 1) // 2):
        # Squaring spreads the bits apart, as does reading them in base 4.
        frobenius = _remainder(int(f"{frobenius:b}", 4), polynomial)
        if _gcd(polynomial, frobenius ^ x) != 1:
            return False
    return True


def _remainder(dividend: int, divisor: int) -> int:
    while (shift := dividend.bit_length() - divisor.bit_length()) >= 0:
        dividend ^= divisor << shift
    return dividend


def _gcd(a: int, b: int) -> int:
    while b:
        a, b = b, _remainder(a, b)
    return a
