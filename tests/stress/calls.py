"""Calls written down as data, so that tests can repeat them, vary them and print them."""

import dataclasses
import functools
import inspect
import tempfile
import types
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib.axes import Axes

import fewbits

_UNNAMED = ("first", "second", "third")


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    """`subject.action(...)` if `action` is a name, else `action(subject, ...)` or `action(...)`.

    A subject or an argument that is itself a `Call` is made anew for each trial.
    """

    subject: object
    action: object
    positional: tuple = ()
    keywords: dict = dataclasses.field(default_factory=dict)
    accepted: dict = dataclasses.field(default_factory=dict)
    written: tuple = ()
    is_numpys: bool = False
    observer: object = None

    def accepting(self, **kinds):
        """Names, by argument, the kinds of usually bad value that have a meaning here."""
        return dataclasses.replace(self, accepted={k: v.split() for k, v in kinds.items()})

    def writing(self, *names):
        """Names the arguments that are outputs; "self" is the subject."""
        return dataclasses.replace(self, written=names)

    def as_in_numpy(self):
        """NumPy defines the arguments, so its own errors and leniency are the right ones."""
        return dataclasses.replace(self, is_numpys=True)

    def seen_by(self, observer):
        """For a result that is random by design: `observer(result)` is the part that repeats."""
        return dataclasses.replace(self, observer=observer)

    @property
    def name(self):
        action = getattr(self.action, "__name__", self.action)
        if self.subject is None:
            return action
        kind = getattr(self.subject, "__name__", type(self.subject).__name__)
        owner = self.subject.name if isinstance(self.subject, Call) else kind
        return f"{owner.removeprefix('fewbits.')}.{action}"

    def prepare(self):
        return Trial(self)

    def run(self):
        return self.prepare().run()


class Trial:
    """One call with its subject and arguments made. Unnamed arguments go by their position."""

    def __init__(self, call):
        self.call, self.subject = call, made(call.subject)
        named = self._parameters(inspect.Parameter.POSITIONAL_OR_KEYWORD)
        names = [parameter.name for parameter in named] or _UNNAMED
        positional = zip(names[: len(call.positional)], call.positional, strict=True)
        self.arguments = made(dict(positional) | call.keywords)

    @property
    def function(self):
        action = self.call.action
        if isinstance(action, str):
            return getattr(self.subject, action)
        return action if self.subject is None else functools.partial(action, self.subject)

    def defaults(self):
        kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
        return {p.name: p.default for p in self._parameters(*kinds) if p.default is not p.empty}

    def bound(self, changes=()):
        arguments = self.arguments | dict(changes)
        positional = [arguments.pop(key) for key in list(arguments) if key in _UNNAMED]
        return functools.partial(self.function, *positional, **arguments)

    def run(self, changes=()):
        result = self.bound(changes)()
        return list(result) if isinstance(result, Iterator) else result

    def answer(self, result):
        """The result and the outputs, in a form that compares by value."""
        everything = self.arguments | {"self": self.subject}
        outputs = [everything[name] for name in self.call.written]
        return contents([self.call.observer(result) if self.call.observer else result, outputs])

    def _parameters(self, *kinds):
        if self.call.is_numpys or not isinstance(self.call.action, str):
            return []
        parameters = inspect.signature(self.function).parameters.values()
        return [parameter for parameter in parameters if parameter.kind in kinds]


class On:
    """`On(subject).name(...)` and `On(subject)(function, ...)` write down a `Call`."""

    def __init__(self, subject):
        self.subject = subject

    def __getattribute__(self, action):
        subject = object.__getattribute__(self, "subject")
        return lambda *positional, **keywords: Call(subject, action, positional, keywords)

    def __call__(self, action, *positional, **keywords):
        return Call(object.__getattribute__(self, "subject"), action, positional, keywords)


later = On(None)


def each(subject, names, *positional, **keywords):
    return [getattr(subject, name)(*positional, **keywords) for name in names.split()]


def by_name(calls):
    return pytest.mark.parametrize("call", calls, ids=[call.name for call in calls])


def new_path():
    """In a new folder of the working directory, which the tests make a temporary one."""
    return f"{tempfile.mkdtemp(dir='.')}/file"


def contents(value):
    """All that a user can read from `value`, as plain data in which NaN equals NaN."""
    match value:
        case float() | np.floating():
            return "nan" if value != value else float(value)
        case None | int() | str() | bytes():
            return value
        case np.ndarray() | np.generic():
            items = np.asarray(value).tolist()
            items = items if value.dtype.kind in "biu" else contents(items)
            return [type(value).name, items] if isinstance(value, fewbits.FieldArray) else items
        case list() | tuple():
            return [contents(item) for item in value]
        case Mapping():
            return [[contents(key), contents(item)] for key, item in value.items()]
        case bytearray() | memoryview():
            return bytes(value)
        case type() if issubclass(value, fewbits.FieldArray):
            return value.properties
        case Axes():
            return [contents(line.get_xydata()) for line in value.lines]
        case fewbits.gf2.BitMatrix():
            return [value.shape, contents(value.to_packed())]
    if isinstance(value, pd.Series | pd.DataFrame):
        return [list(value.index), contents(value.to_numpy())]
    if scipy.sparse.issparse(value):
        return contents(value.toarray())
    if type(value).__module__.startswith("fewbits"):
        assert repr(value)
        return {name: _attribute(value, name) for name in dir(value) if not name.startswith("_")}
    return type(value).__name__


def _attribute(owner, name):
    try:
        value = getattr(owner, name)
    except ValueError as refusal:
        return str(refusal)
    return None if isinstance(value, types.MethodType) else contents(value)


def made(value):
    """A new copy, with calls made, and with lists of numbers as arrays."""
    match value:
        case Call():
            return value.run()
        case np.ndarray():
            return value.copy()
        case dict():
            return {key: made(item) for key, item in value.items()}
        case list() if _holds_numbers(value):
            return np.array(value)
        case list() | tuple():
            return type(value)(map(made, value))
    return value


def _holds_numbers(value):
    if isinstance(value, list):
        return bool(value) and all(map(_holds_numbers, value))
    return isinstance(value, int | float)
