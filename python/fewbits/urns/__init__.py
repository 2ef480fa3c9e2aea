"""Urn models as frozen distributions: exact where a method exists, and simulated everywhere."""

from fewbits._core.urns import NoExactMethodError
from fewbits._pickling import publish
from fewbits.urns._collector import Collector
from fewbits.urns._distribution import Distribution
from fewbits.urns._occupancy import Birthday, Occupancy
from fewbits.urns._polya import Polya

__all__ = ["Birthday", "Collector", "Distribution", "NoExactMethodError", "Occupancy", "Polya"]

publish(__name__)
