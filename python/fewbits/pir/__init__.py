"""Private retrieval from one server, by a client that already holds some of its messages."""

from fewbits._pickling import publish
from fewbits.pir._audit import audit
from fewbits.pir._client import Client
from fewbits.pir._manifest import Manifest
from fewbits.pir._plan import Plan
from fewbits.pir._server import Server

__all__ = ["Client", "Manifest", "Plan", "Server", "audit"]

publish(__name__)
