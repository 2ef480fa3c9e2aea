"""What counts as a right answer or a clear error when a call's arguments are changed."""

import contextlib
import dis
import re
from collections import Counter
from pathlib import Path

import numpy as np

import fewbits
from fewbits.tensor import AccuracyWarning
from stress.calls import Call, contents
from stress.forms import MUST_BE_REFUSED, bad_forms, odd_forms, places, replaced
from stress.processes import Hang, hang_guard

PACKAGE = Path(fewbits.__file__).parent
ERRORS = (ValueError, TypeError, ZeroDivisionError, np.linalg.LinAlgError)
# What the core raises, and NumPy's own words for operands that do not broadcast.
CLEAR_FROM_NATIVE_CODE = re.compile(
    r"GiB|the limit is|division by zero|estimates overflow|cannot be broadcast to a single shape"
    r"|^no exact |^(kernel|horizon|popularity|the urn|replacement|a query.*) must "
)
SOLVERS_WARNING = re.compile(r"max_iterations|max_sweeps|\btol\b")


def is_clear(error):
    """Whether `error` is of a documented type, and worded by fewbits and not by what it calls."""
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    if not isinstance(error, ERRORS) or PACKAGE not in Path(code.co_filename).parents:
        return False
    was_raised = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    message = str(error)
    is_dump = "incompatible" in message and "arguments" in message
    return not is_dump and (was_raised or bool(CLEAR_FROM_NATIVE_CODE.search(message)))


def _numbers(answer):
    if isinstance(answer, dict | list):
        return sum(
            map(_numbers, answer.values() if isinstance(answer, dict) else answer), Counter()
        )
    return Counter([answer] if isinstance(answer, int | float) else [])


class Sweep:
    """Tries changes to one call. A change is the path of a part, a kind, and a new value."""

    def __init__(self, call):
        self.call, self.trial = call, call.prepare()
        self.expected = self.trial.answer(self.trial.run())
        self.trial, self.refused = call.prepare(), []
        self.valid = self.trial.defaults() | self.trial.arguments
        self.places = [each for name in self.valid for each in places(self.valid[name], (name,))]

    def odd_changes(self):
        inputs = [(path, part) for path, part in self.places if path[0] not in self.call.written]
        return [(path, "odd", form) for path, part in inputs for form in odd_forms(part)]

    def bad_changes(self):
        return [(path, *form) for path, part in self.places for form in bad_forms(part)]

    def fault(self, *changes):
        """What is wrong with the call's response to the changes, if anything is."""
        trial, arguments = self.trial, {}
        for (name, *path), _, form in changes:
            whole = arguments.get(name, trial.arguments.get(name, self.valid[name]))
            arguments[name] = replaced(whole, path, form)
        inputs = [form for path, _, form in changes if path[0] not in self.call.written]
        before = contents(inputs)
        try:
            with hang_guard():
                result = trial.run(arguments)
                answer = None if result is NotImplemented else trial.answer(result)
        except (Exception, Hang) as error:
            fault = self._fault_of_error(error, changes)
            if isinstance(error, Warning):
                self.trial = self.call.prepare()
            elif not fault and (isinstance(self.call.subject, Call) or self.call.written):
                self.refused.append(arguments)
        else:
            fault = self._fault_of_answer(answer, changes)
            self.trial = self.call.prepare()
        return fault or ("modified an argument" if contents(inputs) != before else None)

    def refusals_change_nothing(self):
        """Whether a subject that has refused all those changes still gives the valid answer."""
        trial = self.call.prepare()
        for arguments in self.refused:
            with contextlib.suppress(*ERRORS, LookupError, OverflowError, OSError):
                trial.run(arguments)
        return trial.answer(trial.run()) == self.expected

    def _fault_of_error(self, error, changes):
        if self.call.is_numpys:
            is_allowed = isinstance(error, (*ERRORS, LookupError, OverflowError, Warning))
        elif all(kind == "odd" for _, kind, _ in changes):
            is_allowed = False
        elif isinstance(error, Warning):
            is_allowed = isinstance(error, AccuracyWarning) or SOLVERS_WARNING.search(str(error))
        else:
            is_about_a_file = isinstance(error, OSError) and error.filename is not None
            is_allowed = is_clear(error) or is_about_a_file
        return None if is_allowed else f"raised {type(error).__name__}: {error}"

    def _fault_of_answer(self, answer, changes):
        kinds = {
            kind for path, kind, _ in changes if kind not in self.call.accepted.get(path[0], ())
        }
        if all(kind == "odd" for _, kind, _ in changes):
            return None if answer == self.expected else "gave another answer"
        if answer is None or self.call.is_numpys:
            return None
        if kinds & MUST_BE_REFUSED:
            return "was accepted"
        (name, *_), kind, _ = changes[0]
        if kind == "container" and len(changes) == 1 and name not in self.call.written:
            # Labels may come with the answer.
            return None if _numbers(self.expected) <= _numbers(answer) else "gave other numbers"
        if "'nan'" in str(answer) and "'nan'" not in str(self.expected) and not self.call.accepted:
            return "gave NaN"
        return None
