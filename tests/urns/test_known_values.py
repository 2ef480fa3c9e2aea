"""Answers that were computed independently. The reference must give them too."""

from fractions import Fraction

import pytest

from fewbits.urns import Birthday, Collector, Occupancy, Polya
from reference import urns as reference

# Parameters, mean, variance, cdf.
COLLECTORS = [
    ({"types": 1}, "1", "0", {0: "0", 1: "1", 2: "1"}),
    ({"types": 2}, "3", "2", {1: "0", 2: "1/2", 3: "3/4", 4: "7/8"}),
    ({"types": 3}, "11/2", "27/4", {2: "0", 3: "2/9", 4: "4/9", 6: "20/27"}),
    ({"types": 6}, "147/10", "3899/100", {5: "0", 6: "5/324", 7: "35/648", 12: "1654565/3779136"}),
    (
        {"types": 10},
        "7381/252",
        "7981633/63504",
        {9: "0", 10: "567/1562500", 11: "6237/3125000", 20: "671054134991877/3125000000000000"},
    ),
    ({"types": [8, 16], "copies": 1, "distinct": 2}, "7/2", "19/4", {}),
    ({"types": [12, 8, 4], "copies": 1, "distinct": 3}, "73/10", "2403/100", {}),
    ({"types": [12, 6, 3, 3], "copies": 1, "distinct": 4}, "1339/105", "13762/225", {}),
    (
        {"types": [12, 6, 3, 3], "copies": 2, "distinct": 4},
        "23464952507/1037232000",
        "116235941472305861351/1075850221824000000",
        {},
    ),
    ({"types": [12, 6, 3, 3], "copies": 1, "distinct": 3}, "197/35", "20662/2205", {}),
    (
        {"types": [12, 6, 3, 3], "copies": 2, "distinct": 2},
        "53281253/8297856",
        "349559320640423/68854414196736",
        {},
    ),
    ({"types": 2, "copies": 2}, "11/2", "13/4", {}),
    ({"types": 3, "copies": 2}, "347/36", "13583/1296", {}),
    ({"types": 6, "copies": 2}, "390968681/16200000", "14930058037200239/262440000000000", {}),
    ({"types": 3, "copies": 3}, "17479/1296", "23103503/1679616", {}),
    ({"types": 6, "distinct": 3}, "37/10", "99/100", {}),
    ({"types": 10, "distinct": 5}, "1627/252", "137125/63504", {}),
    ({"types": 2, "urns": 2}, "11/3", "8/3", {4: "49/64"}),
    ({"types": 2, "urns": 3}, "29/7", "430/147", {4: "343/512"}),
    ({"types": 3, "urns": 2}, "1909/280", "635661/78400", {6: "400/729"}),
    ({"types": 3, "group": 2}, "5/2", "3/4", {4: "26/27"}),
    ({"types": 4, "group": 2}, "19/5", "62/25", {4: "163/216"}),
    ({"types": 5, "group": 2}, "671/126", "74455/15876", {4: "54/125"}),
    ({"types": 6, "group": 3}, "327/76", "15197/5776", {4: "5191/8000"}),
]
OCCUPANCIES = [
    (3, 3, {1: "1/9", 2: "2/3", 3: "2/9"}),
    (6, 4, {1: "1/216", 2: "35/216", 3: "5/9", 4: "5/18"}),
]
URNS = [
    (
        [1, 1],
        [[1, 0], [0, 1]],
        4,
        {(1, 5): "1/5", (2, 4): "1/5", (3, 3): "1/5", (4, 2): "1/5", (5, 1): "1/5"},
    ),
    ([2, 1], [[2, 0], [0, 2]], 3, {(2, 7): "1/7", (4, 5): "6/35", (6, 3): "8/35", (8, 1): "16/35"}),
    (
        [1, 1],
        [[0, 1], [1, 0]],
        4,
        {(1, 5): "1/120", (2, 4): "13/60", (3, 3): "11/20", (4, 2): "13/60", (5, 1): "1/120"},
    ),
    ([3, 0], [[-1, 1], [1, -1]], 4, {(1, 2): "20/27", (3, 0): "7/27"}),
    ([3, 2], [[-1, 0], [0, -1]], 3, {(0, 2): "1/10", (1, 1): "3/5", (2, 0): "3/10"}),
    (
        [1, 1],
        [[2, 0], [1, 0]],
        3,
        {(4, 1): "1/24", (5, 1): "13/60", (6, 1): "103/240", (7, 1): "5/16"},
    ),
    (
        [1, 2, 1],
        [[2, 1, 0], [0, 2, 1], [1, 1, 1]],
        2,
        {
            (1, 6, 3): "2/7",
            (2, 5, 3): "1/4",
            (3, 4, 3): "1/14",
            (3, 5, 2): "5/28",
            (4, 4, 2): "3/28",
            (5, 4, 1): "3/28",
        },
    ),
]


def close(value):
    return pytest.approx(float(Fraction(value)), rel=1e-12, abs=0)


@pytest.mark.parametrize(("parameters", "mean", "variance", "cdf"), COLLECTORS)
def test_collector(parameters, mean, variance, cdf):
    collector, chain = Collector(**parameters), reference.collector(**parameters)
    assert (collector.mean(), collector.var()) == (close(mean), close(variance))
    assert chain.moments() == (Fraction(mean), Fraction(variance))
    for draws, chance in cdf.items():
        assert collector.cdf(draws) == close(chance)
        assert chain.cdf(draws)[-1] == Fraction(chance)


def test_a_million_types():
    collector = Collector(10**6)
    assert collector.mean() == close("14392726.72286572363138113")
    assert collector.var() == close("1644918674122.003570582117")
    assert collector.cdf(9_000_000) == close("2.349280588422292176686451e-54")
    assert collector.cdf(11_000_000) == close("5.570015516581827438657127e-8")
    assert collector.cdf(13_815_511) == close("0.3678794198557886485475919")
    assert collector.cdf(16_000_000) == close("0.8935666238976000263389249")
    assert collector.sf(40_000_000) == close("4.2482692889904811912e-12")


@pytest.mark.parametrize(("types", "draws", "pmf"), OCCUPANCIES)
def test_occupancy(types, draws, pmf):
    assert Occupancy(types, draws).pmf(list(pmf)).tolist() == [close(p) for p in pmf.values()]
    assert reference.occupancy(types, draws) == {k: Fraction(p) for k, p in pmf.items()}


def test_birthday():
    assert Birthday(365).cdf(23) == close("0.5072972343239854")
    assert Birthday(365).mean() == close("24.616585894598852")
    assert float(reference.birthday(365).cdf(23)[-1]) == close("0.5072972343239854")


@pytest.mark.parametrize(("start", "replacement", "steps", "pmf"), URNS)
def test_polya(start, replacement, steps, pmf):
    assert Polya(start, replacement, steps).pmf(list(pmf)).tolist() == [
        close(p) for p in pmf.values()
    ]
    assert reference.polya(start, replacement, steps) == {k: Fraction(p) for k, p in pmf.items()}
