"""Goodness of fit with valid p-values: from counts, or from a few private bits for each user."""

from fewbits import _pickling
from fewbits.gof._alternatives import random_alternative
from fewbits.gof._compression import Certificate, Distortion, DomainCompression
from fewbits.gof._expander import Expander
from fewbits.gof._protocol import Protocol
from fewbits.gof._rates import channel_rate, channel_trace, rate
from fewbits.gof._referee import Verdict, identity_test
from fewbits.gof._tally import Tally

__all__ = [
    "Certificate",
    "Distortion",
    "DomainCompression",
    "Expander",
    "Protocol",
    "Tally",
    "Verdict",
    "channel_rate",
    "channel_trace",
    "identity_test",
    "random_alternative",
    "rate",
]

_pickling.publish(__name__)
