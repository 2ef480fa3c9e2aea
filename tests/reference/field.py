"""Finite fields whose elements are the integers 0, 1, ..., order - 1."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import reduce


class Field(ABC):
    """What follows from addition and multiplication."""

    order: int
    characteristic: int
    degree: int

    @abstractmethod
    def add(self, a: int, b: int) -> int: ...

    @abstractmethod
    def negative(self, a: int) -> int: ...

    @abstractmethod
    def multiply(self, a: int, b: int) -> int: ...

    @abstractmethod
    def sqrt(self, a: int) -> int:
        """The smallest square root; ArithmeticError if there is none."""

    def subtract(self, a: int, b: int) -> int:
        return self.add(a, self.negative(b))

    def inverse(self, a: int) -> int:
        """By Fermat's little theorem."""
        if a == 0:
            raise ZeroDivisionError("0 has no inverse")
        return self.power(a, self.order - 2)

    def divide(self, a: int, b: int) -> int:
        return self.multiply(a, self.inverse(b))

    def power(self, a: int, exponent: int) -> int:
        """By repeated squaring; 0**0 is 1."""
        if exponent < 0:
            return self.power(self.inverse(a), -exponent)
        result = 1
        while exponent:
            if exponent & 1:
                result = self.multiply(result, a)
            a = self.multiply(a, a)
            exponent >>= 1
        return result

    def sum(self, values: Iterable[int]) -> int:
        return reduce(self.add, values, 0)

    def product(self, values: Iterable[int]) -> int:
        return reduce(self.multiply, values, 1)

    def is_square(self, a: int) -> bool:
        """By Euler's criterion."""
        return self.characteristic == 2 or a == 0 or self.power(a, (self.order - 1) // 2) == 1

    def log(self, a: int, base: int) -> int:
        """The least k with base**k = a, by trying each in turn."""
        power = 1
        for exponent in range(self.order - 1):
            if power == a:
                return exponent
            power = self.multiply(power, base)
        raise ArithmeticError(f"{a} is not a power of {base}")

    def multiplicative_order(self, a: int) -> int:
        """The least k > 0 with a**k = 1, that is, with a**(k - 1) = 1 / a."""
        return self.log(self.inverse(a), a) + 1

    def conjugates(self, a: int) -> list[int]:
        return [self.power(a, self.characteristic**i) for i in range(self.degree)]

    def trace(self, a: int) -> int:
        return self.sum(self.conjugates(a))

    def norm(self, a: int) -> int:
        return self.product(self.conjugates(a))


class BinaryField(Field):
    """GF(2^m). Bit i of an element, and of the irreducible `polynomial`, multiplies x^i."""

    def __init__(self, polynomial: int) -> None:
        self.polynomial = polynomial
        self.characteristic = 2
        self.degree = polynomial.bit_length() - 1
        self.order = 1 << self.degree

    def __repr__(self) -> str:
        return f"BinaryField({self.polynomial:#x})"

    def add(self, a: int, b: int) -> int:
        return a ^ b

    def negative(self, a: int) -> int:
        return a

    def multiply(self, a: int, b: int) -> int:
        product = 0
        while b:
            if b & 1:
                product ^= a
            b >>= 1
            a <<= 1
            if a >= self.order:
                a ^= self.polynomial
        return product

    def sqrt(self, a: int) -> int:
        """Squaring m times is the identity, so squaring m - 1 times undoes one squaring."""
        return self.power(a, self.order // 2)


class PrimeField(Field):
    """The integers modulo the prime `order`."""

    def __init__(self, order: int) -> None:
        self.order = self.characteristic = order
        self.degree = 1

    def __repr__(self) -> str:
        return f"PrimeField({self.order})"

    def add(self, a: int, b: int) -> int:
        return (a + b) % self.order

    def negative(self, a: int) -> int:
        return -a % self.order

    def multiply(self, a: int, b: int) -> int:
        return a * b % self.order

    def sqrt(self, a: int) -> int:
        """Cipolla: if w^2 = t^2 - a has no root w, then (t + w)^((p + 1) / 2) is a root of a."""
        p = self.order
        if not self.is_square(a):
            raise ArithmeticError(f"{a} is not a square modulo {p}")
        if a < 2:
            return a
        t = next(t for t in range(p) if not self.is_square((t * t - a) % p))
        w_squared = t * t - a
        x, y = 1, 0  # x + y w
        for bit in f"{(p + 1) // 2:b}":
            x, y = (x * x + y * y * w_squared) % p, 2 * x * y % p
            if bit == "1":
                x, y = (x * t + y * w_squared) % p, (x + y * t) % p
        return min(x, p - x)
