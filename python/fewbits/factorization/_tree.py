"""The binary tree for prefix sums, and its three decoders.

Arrays hold one level each, leaves first, with the nodes along their last axis. A level's last node
may lack a right child, which then counts as an exact 0.
"""

import math
from abc import abstractmethod

import numpy as np

from fewbits._seeding import Rng
from fewbits._typing import Floats, Integers
from fewbits._validation import as_choice, as_count
from fewbits.factorization._factorization import Factorization, Parts, assemble
from fewbits.factorization._input import MOST_STEPS, as_neighbours, check_dense
from fewbits.factorization._measure import noisy_products
from fewbits.factorization._mechanism import Structured
from fewbits.privacy._grid import allowed_sensitivity, require_fine_grid


def binary_tree(
    T: int, decoder: str = "least-squares", *, neighbours: str = "add-remove"
) -> Factorization:
    """Prefix sums of T cells, from noisy sums over dyadic intervals.

    Args:
        T: The number of cells; it need not be a power of two.
        decoder: "plain" adds one node for each set bit of the prefix's length. "online" first
            averages each node with its descendants. "least-squares" uses every node, and so
            cannot serve a stream.
        neighbours: Under "replace", the decoder also uses the exact number of records.
    """
    cells = as_count(T, "T", minimum=1, maximum=MOST_STEPS)
    kind = as_choice(decoder, "decoder", ("plain", "online", "least-squares"))
    knows_total = as_neighbours(neighbours) == "replace"
    tree = (
        _LeastSquaresTree(cells, knows_total)
        if kind == "least-squares"
        else _CausalTree(cells, knows_total, averages=kind == "online")
    )
    offset = tree.offset() if knows_total else None
    return assemble(Parts(f"binary tree ({kind})", tree, neighbours, offset))


class _Tree(Structured):
    """A node's estimate from below mixes its own measurement with its children's estimates."""

    def __init__(self, widths: list[int], knows_total: bool) -> None:
        super().__init__(widths[0], sum(widths), widths[0])
        self._widths, self._knows_total = widths, knows_total

    @abstractmethod
    def offset(self) -> Floats:
        """What the answers gain for each record, where their number is known."""

    @abstractmethod
    def _answers(self, estimates: list[Floats], shares: list[Floats]) -> Floats:
        """The prefix sums, from the estimates from below."""

    @abstractmethod
    def _estimate_weights(self, rows: Floats, shares: list[Floats]) -> list[Floats]:
        """The transpose of `_answers`."""

    def _own_shares(self) -> list[Floats]:
        """The weight of each node's own measurement, which is also its estimate's variance."""
        shares = [np.ones(self.cells)]
        for width in self._widths[1:]:
            below = _pair_sums(shares[-1], width)
            shares.append(below / (1 + below))
        return shares

    def sensitivity(self, replace: bool) -> float:
        return math.sqrt(self._moved_nodes(replace))

    def _moved_nodes(self, replace: bool) -> int:
        levels = len(self._widths)
        if not replace:
            return levels
        # The farthest leaves lie both under the highest node, or under it and under the next.
        uncovered = max(self.cells - (1 << levels - 1), 0)
        return max(2 * levels - 2, levels + uncovered.bit_length() if uncovered else 0)

    def strategy(self) -> Floats:
        check_dense(self.measurements, self.cells, "M")
        return np.ascontiguousarray(self._node_sums(np.eye(self.cells)).T)

    def pull_back(self, rows: Floats) -> Floats:
        shares = self._own_shares()
        weights = self._estimate_weights(rows, shares)
        for level in range(len(weights) - 1, 0, -1):
            passed = np.repeat(weights[level] * (1 - shares[level]), 2, axis=-1)
            width = min(passed.shape[-1], self._widths[level - 1])
            weights[level - 1][..., :width] += passed[..., :width]
        return np.concatenate(
            [each * share for each, share in zip(weights, shares, strict=True)], -1
        )

    def grid_scale(self, multiplier: float, replace: bool) -> float:
        moved = self._moved_nodes(replace)
        scale = math.isqrt(allowed_sensitivity(multiplier) ** 2 // moved)
        require_fine_grid(scale * math.sqrt(moved), multiplier)
        return scale

    def release(self, counts: Integers, multiplier: float, replace: bool, rng: Rng) -> Floats:
        scale = self.grid_scale(multiplier, replace)
        sums = self._node_sums(counts)[:, None]
        noisy = noisy_products(sums, np.array([scale], np.int64), 1, 0, rng, scale)
        shares = self._own_shares()
        estimates = np.split(noisy, np.cumsum(self._widths[:-1], dtype=int))
        for level in range(1, len(estimates)):
            below = _pair_sums(estimates[level - 1], self._widths[level])
            estimates[level] = below + shares[level] * (estimates[level] - below)
        return self._answers(estimates, shares)

    def _node_sums[Numbers: (Floats, Integers)](self, leaves: Numbers) -> Numbers:
        levels = [leaves]
        for width in self._widths[1:]:
            levels.append(_pair_sums(levels[-1], width))
        return np.concatenate(levels, axis=-1)


class _CausalTree(_Tree):
    """Measures only the intervals that are complete, since no prefix uses another."""

    def __init__(self, cells: int, knows_total: bool, *, averages: bool) -> None:
        super().__init__([cells >> level for level in range(cells.bit_length())], knows_total)
        self._averages = averages

    def offset(self) -> Floats:
        return np.concatenate([np.zeros(self.cells - 1), [1.0]])

    def _own_shares(self) -> list[Floats]:
        return super()._own_shares() if self._averages else [np.ones(w) for w in self._widths]

    def _answers(self, estimates: list[Floats], shares: list[Floats]) -> Floats:
        # Entry i is the sum of the nodes before node i of the level.
        before = np.zeros(1)
        for level in reversed(estimates):
            before = _interleave(before, before[: len(level[::2])] + level[::2], len(level) + 1)
        if self._knows_total:
            before[-1] = 0
        return before[1:]

    def _estimate_weights(self, rows: Floats, shares: list[Floats]) -> list[Floats]:
        before = np.concatenate([np.zeros((len(rows), 1)), rows], axis=-1)
        if self._knows_total:
            before[:, -1] = 0
        weights = []
        for width in self._widths:
            weights.append(_interleave(before[:, 1::2], np.zeros(width), width))
            before = _pair_sums(before, width // 2 + 1)
        return weights

    def unit_covariances(self, earlier: Integers, later: Integers) -> Floats:
        # The prefixes share their highest nodes. The earlier one's others all lie under one node of
        # the later, whose estimate takes in a part of each. A level's nodes have equal variances.
        shorter, longer = earlier + 1, later + 1
        parting = np.frexp(shorter ^ longer)[1] - 1
        covariances = np.zeros(len(earlier))
        for level, shares in enumerate(self._own_shares()):
            covariances *= np.where(level <= parting, 1 - shares[0], 1)
            covariances += shares[0] * (shorter >> level & 1)
        return covariances * (longer < self.cells) if self._knows_total else covariances

    def _unit_variances(self) -> Floats:
        # The nodes of one prefix are disjoint, so their variances add up as their estimates do.
        shares = self._own_shares()
        return self._answers(shares, shares)


class _LeastSquaresTree(_Tree):
    """From the root down, children share their parent's surplus in the ratio of their variances."""

    def __init__(self, cells: int, knows_total: bool) -> None:
        levels = (cells - 1).bit_length() + 1
        super().__init__([(cells - 1 >> level) + 1 for level in range(levels)], knows_total)

    def offset(self) -> Floats:
        return self._descend(1.0, [np.zeros(width) for width in self._widths], self._own_shares())

    def _answers(self, estimates: list[Floats], shares: list[Floats]) -> Floats:
        return self._descend(0.0 if self._knows_total else estimates[-1][0], estimates, shares)

    def _descend(self, root: float, estimates: list[Floats], shares: list[Floats]) -> Floats:
        sums, before = np.array([root]), np.zeros(1)
        for level, variances in zip(estimates[-2::-1], shares[-2::-1], strict=True):
            surplus = sums - _pair_sums(level, len(sums))
            left = level[::2] + _left_shares(variances) * surplus
            sums = _interleave(left, sums - left, len(level))
            before = _interleave(before, before + left, len(level))
        totals: Floats = before + sums
        return totals

    def _estimate_weights(self, rows: Floats, shares: list[Floats]) -> list[Floats]:
        of_sums = np.cumsum(rows[:, ::-1], axis=-1)[:, ::-1]
        weights = []
        for variances, width in zip(shares, self._widths[1:], strict=False):
            left = _left_shares(variances)
            of_parents = _pair_sums(of_sums * _interleave(left, 1 - left, len(variances)), width)
            weights.append(of_sums - _interleave(of_parents, of_parents, len(variances)))
            of_sums = of_parents
        return [*weights, of_sums * (not self._knows_total)]

    def unit_covariances(self, earlier: Integers, later: Integers) -> Floats:
        # Each parent moves a fresh error from its right child to its left. `inside` is the part of
        # a node's error that falls within the prefix.
        shares = self._own_shares()
        nodes, inside = np.array([earlier, later]), np.ones((2, len(earlier)))
        covariances = np.zeros(len(earlier))
        for variances in shares[:-1]:
            left, is_right, nodes = _left_shares(variances), nodes & 1 == 1, nodes >> 1
            moved = np.where(is_right, 1 - inside, inside)
            fresh = (variances[::2] * (1 - left))[nodes[0]]
            covariances += fresh * moved[0] * moved[1] * (nodes[0] == nodes[1])
            share = left[nodes]
            inside = np.where(is_right, 1 - (1 - share) * moved, share * moved)
        if not self._knows_total:
            covariances += shares[-1][0] * inside[0] * inside[1]
        return covariances

    def _unit_variances(self) -> Floats:
        # The errors of a node's sum and of the prefix before it: their variances and covariance.
        shares = self._own_shares()
        node, before, both = shares[-1] * (not self._knows_total), np.zeros(1), np.zeros(1)
        for variances in shares[-2::-1]:
            share, width = _left_shares(variances), len(variances)
            fresh = variances[::2] * (1 - share)
            left, right = share**2 * node + fresh, (1 - share) ** 2 * node + fresh
            before = _interleave(before, before + 2 * share * both + left, width)
            both = _interleave(share * both, (1 - share) * (both + share * node) - fresh, width)
            node = _interleave(left, right, width)
        total: Floats = before + 2 * both + node
        if self._knows_total:
            total[-1] = 0
        return total


def _pair_sums[Numbers: (Floats, Integers)](level: Numbers, width: int) -> Numbers:
    sums = level[..., : 2 * width : 2].copy()
    right = level[..., 1 : 2 * width : 2]
    sums[..., : right.shape[-1]] += right
    return sums


def _interleave(left: Floats, right: Floats, width: int) -> Floats:
    level = np.empty((*left.shape[:-1], width))
    level[..., ::2] = left[..., : (width + 1) // 2]
    level[..., 1::2] = right[..., : width // 2]
    return level


def _left_shares(variances: Floats) -> Floats:
    return variances[::2] / _pair_sums(variances, (len(variances) + 1) // 2)
