"""Keeps two copies of a central agent from each publishing the means of one phase."""

import os
from collections.abc import Callable
from contextlib import closing

from fewbits._files import LockedFile, PathLike, as_path
from fewbits.kernel_bandits import _memory
from fewbits.kernel_bandits._memory import Memory


class Custody:
    """Such an agent is copied only through its file, so the file decides which copy is current."""

    def __init__(self, path: PathLike | None = None) -> None:
        self._path = None if path is None else as_path(path)
        self._process = os.getpid()

    def save(self, path: PathLike, data: bytes, memory: Memory) -> None:
        if self._path is None:
            self._require_own_process()
        elif self._path.exists():
            self._is_in(self._path.read_bytes(), memory)
        with closing(LockedFile(path)) as file:
            self._is_in(file.read(), memory)
            file.write(data)
        self._path = file.path

    def advance(self, memory: Memory, successor: Callable[[], bytes]) -> None:
        """Stores what follows `memory`, before the noisy means that led there are used."""
        if self._path is None:
            self._require_own_process()
            return
        with closing(LockedFile(self._path)) as file:
            if not self._is_in(file.read(), memory):
                raise ValueError(
                    f"{file.path} no longer holds this agent, and under central privacy tell must "
                    "record there that the phase has closed: save the agent first"
                )
            file.write(successor())

    def _is_in(self, data: bytes | None, memory: Memory) -> bool:
        """Whether `data` is this agent. Raises if it is a copy that has got further."""
        try:
            name, ended, phases = _memory.progress_of(data or b"")
        except ValueError:
            return False
        if name == memory.name and (ended > memory.ended or phases > memory.state.phases):
            raise ValueError(
                "another copy of this agent has ended the phase, and going on from here would "
                "spend its users' privacy twice: load the agent again"
            )
        return name == memory.name

    def _require_own_process(self) -> None:
        if os.getpid() != self._process:
            raise ValueError(
                "an agent with central privacy must be saved before a forked child uses it: "
                "parent and child would spend its users' privacy twice"
            )
