"""Rank-1 tensor completion in exact rational arithmetic.

An observed entry is a product of one unknown per mode. Multiplying and dividing such equations is
row reduction: over GF(2) for the signs, and over the integers for the magnitudes.
"""

import itertools
import math
from fractions import Fraction


def full_rank(shape):
    return sum(shape) - len(shape) + 1


def all_entries(shape):
    return list(itertools.product(*map(range, shape)))


def entry_of(factors, index):
    return math.prod(factor[i] for factor, i in zip(factors, index, strict=True))


def unknowns_of(index):
    """The factor elements in an entry, as (mode, position)."""
    return set(enumerate(index))


class SignEquations:
    """Each says that the product of a set of unknowns has some sign."""

    def __init__(self):
        self.rows = {}  # By the least unknown.

    def reduce(self, unknowns, sign):
        while unknowns and min(unknowns) in self.rows:
            others, other_sign = self.rows[min(unknowns)]
            unknowns, sign = unknowns ^ others, sign * other_sign
        return unknowns, sign

    def add(self, index, value):
        """Returns whether the equation agrees with the earlier ones."""
        unknowns, sign = self.reduce(unknowns_of(index), 1 if value > 0 else -1)
        if unknowns:
            self.rows[min(unknowns)] = unknowns, sign
        return bool(unknowns) or sign == 1

    def sign(self, index):
        unknowns, sign = self.reduce(unknowns_of(index), 1)
        return None if unknowns else sign


class MagnitudeEquations:
    """Each says that a product of integer powers of the unknowns' magnitudes is some fraction."""

    def __init__(self):
        self.rows = {}  # By the least unknown, whose power is positive.

    def reduce(self, index, value):
        """What is left of the entry's equation, and the power that it was raised to on the way."""
        powers, degree = dict.fromkeys(unknowns_of(index), 1), 1
        while powers and (lead := min(powers)) in self.rows:
            other_powers, other_value = self.rows[lead]
            common = math.gcd(powers[lead], other_powers[lead])
            ours, theirs = other_powers[lead] // common, powers[lead] // common
            powers = {
                unknown: power
                for unknown in powers.keys() | other_powers.keys()
                if (power := ours * powers.get(unknown, 0) - theirs * other_powers.get(unknown, 0))
            }
            value, degree = value**ours / other_value**theirs, degree * ours
        return powers, value, degree

    def add(self, index, value):
        """Returns whether the equation agrees with the earlier ones."""
        powers, value, _ = self.reduce(index, abs(value))
        if powers:
            turn = 1 if powers[min(powers)] > 0 else -1
            self.rows[min(powers)] = {u: turn * power for u, power in powers.items()}, value**turn
        return bool(powers) or value == 1

    def magnitude(self, index):
        """A fraction, or a float where a root is taken."""
        powers, value, degree = self.reduce(index, Fraction(1))
        if powers:
            return None
        if degree == 1:
            return 1 / value
        return math.exp((math.log(value.denominator) - math.log(value.numerator)) / degree)


class Completion:
    """`violations` holds the kinds of contradiction: "zero", "sign" and "magnitude"."""

    def __init__(self, indices, values, positive=False):
        self.positive = positive
        self.signs, self.magnitudes = SignEquations(), MagnitudeEquations()
        self.live, self.violations = set(), set()
        zeros = []
        for index, value in zip(indices, map(Fraction, values), strict=True):
            if value == 0:
                zeros.append(index)
                continue
            self.live |= unknowns_of(index)
            if not self.signs.add(index, value) or (positive and value < 0):
                self.violations.add("sign")
            if not self.magnitudes.add(index, value):
                self.violations.add("magnitude")
        # In each of these sets, at least one unknown is zero.
        self.suspects = [unknowns_of(index) - self.live for index in zeros]
        if not all(self.suspects):
            self.violations.add("zero")

    def predict(self, index):
        """The value that every completion gives to the entry, or None."""
        unknowns = unknowns_of(index)
        if any(suspects <= unknowns for suspects in self.suspects):
            return 0
        sign = 1 if self.positive else self.signs.sign(index)
        magnitude = self.magnitudes.magnitude(index)
        return None if sign is None or magnitude is None else sign * magnitude

    def entries_needed(self, shape):
        """How many more it takes to determine everything. Each raises the rank by at most 1."""
        vanishing = set().union(*(suspects for suspects in self.suspects if len(suspects) == 1))
        equations = self.magnitudes if self.positive else self.signs
        return full_rank(shape) - len(vanishing) - len(equations.rows)
