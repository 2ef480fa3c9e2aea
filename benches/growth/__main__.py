"""Measure the sweeps of the module that is named, and print each result as a line of JSON."""

import dataclasses
import importlib
import json
import sys

from growth.measure import measure

for result in measure(importlib.import_module(sys.argv[1]).SWEEPS):
    print(json.dumps(dataclasses.asdict(result)))
