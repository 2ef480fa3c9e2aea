"""Stored bytes that were changed and given a right checksum: they work, or raise ValueError."""

import functools
import json
import os
import random
import re
import zlib
from pathlib import Path

import numpy as np
import pytest

from fewbits import gof
from fewbits import kernel_bandits as kb
from fewbits._envelope import CHECKSUM_BYTES, HEADER_BYTES, Format
from fewbits.factorization import Counter
from fewbits.probe_bandits import ProbeBandit
from stress import catalogue as c
from stress.calls import contents, new_path
from stress.processes import Hang, hang_guard
from stress.verdicts import PACKAGE, is_clear

ROUNDS = int(os.environ.get("FEWBITS_FUZZ_ROUNDS", "200"))
LENGTH_OFFSET = HEADER_BYTES - 8
# pir/test_wire.py and counter/test_files.py change these in the same way.
FUZZED_ELSEWHERE = {b"pirp", b"pirm", b"pirq", b"pira", b"pirs", b"cnts"}

# Keys are matched only to be stepped over. An innermost list counts both whole and by item.
TOKENS = [re.compile(rb'"[^"]*":?|-?\d[\d.e+-]*|null|true|false'), re.compile(rb"\[[^][]*\]")]
ODD_TOKENS = b"0 1 -1 3 0.5 1e308 5e-324 1e999 NaN null true".split()
ODD_TOKENS += [b"%d" % 2**62, b"9" * 30, b"9" * 400, b'""', b'"\\ud800"', b"[]", b"[[]]", b"{}"]
ODD_TOKENS += [b"[" * depth + b"]" * depth for depth in (600, 100_000)]
ODD_WORDS = [np.uint64(word).tobytes() for word in (0, 1, 2**31, 2**63 - 1, 2**63, 2**64 - 1)]
ODD_WORDS += [np.float64(real).tobytes() for real in (np.nan, np.inf, -1, 1e308)]


def with_odd_token(text, rng):
    tokens = [token for pattern in TOKENS for token in pattern.finditer(text)]
    start, stop = rng.choice([token.span() for token in tokens if not token[0].endswith(b":")])
    return text[:start] + rng.choice(ODD_TOKENS) + text[stop:]


def mutated(payload, rng):
    at, kind = rng.randrange(len(payload)), rng.randrange(8)
    if kind >= 4 and payload[8:10] == b'{"':
        end = 8 + int.from_bytes(payload[:8], "little")
        header = with_odd_token(payload[8:end], rng)
        return len(header).to_bytes(8, "little") + header + payload[end:]
    if kind >= 4 and payload.endswith(b'"]'):
        return with_odd_token(payload, rng)
    if kind % 4 == 0:
        return payload[:at] + bytes([payload[at] ^ 1 << rng.randrange(8)]) + payload[at + 1 :]
    if kind % 4 == 1:
        inserted, removed = rng.randbytes(rng.choice([0, 8])), rng.choice([1, 8, len(payload)])
        return payload[:at] + inserted + payload[at + removed :]
    # Arrays of words end their payload.
    at = max(0, at - (at - len(payload)) % 8)
    return payload[:at] + rng.choice(ODD_WORDS) + payload[at + 8 :]


def with_checksum(body):
    return body + zlib.crc32(body).to_bytes(CHECKSUM_BYTES, "little")


def resealed(valid, rng):
    payload = mutated(valid[HEADER_BYTES:-CHECKSUM_BYTES], rng)
    # A tally holds a sealed protocol, and an agent a sealed phase.
    if (start := payload.find(b"fewb")) >= 0:
        length = payload[start + LENGTH_OFFSET : start + HEADER_BYTES]
        end = start + HEADER_BYTES + int.from_bytes(length, "little")
        payload = (
            payload[:start] + with_checksum(payload[start:end]) + payload[end + CHECKSUM_BYTES :]
        )
    return with_checksum(valid[:LENGTH_OFFSET] + len(payload).to_bytes(8, "little") + payload)


def written(data):
    Path(path := new_path()).write_bytes(data)
    return path


# Each of these gives a valid message, and a function that decodes one and uses what it holds.

PROTOCOL = gof.Protocol(["a", 2, (3.5, b"c"), "d"], epsilon=1, shared_bits=3)


def protocol():
    def use(data):
        found = gof.Protocol.from_bytes(data)
        return repr(found), found.to_bytes(), found.group_of([1, 2], seed=0)

    return PROTOCOL.to_bytes(), use


def reports():
    return PROTOCOL.pack([0, 1, 1] * 9, seed=3), functools.partial(PROTOCOL.unpack, seed=3)


def tally():
    def use(data):
        found = gof.Tally.from_bytes(data)
        return (found + found).users, found.test(c.Q, replicates=3)

    return c.TALLY.run().to_bytes(), use


def phase(model):
    def use(data):
        found = kb.Phase.from_bytes(data)
        return found, len(found.report(np.zeros(len(found.counts))))

    return c.asking_agent(model).ask().to_bytes(), use


def agent(model):
    def use(data):
        found = kb.DPBE.load(written(data))
        if opened := found.ask():
            averages = np.ones(len(opened.counts))
            found.tell([opened.report(averages) for _ in range(min(opened.users, 9))])
        return found, found.ask()

    original = c.asking_agent(model)
    original.tell([original.ask().report([0.5]) for _ in range(2)], ["ann", "bob"])
    original.ask()
    original.save(path := new_path())
    return Path(path).read_bytes(), use


def restorable(model):
    """An agent's open phase, and a function that gives the agent back as it was."""
    original = c.asking_agent(model)
    original.save(path := new_path())
    saved = Path(path).read_bytes()
    return original.ask(), lambda: kb.DPBE.load(written(saved))


def report(model):
    opened, restored = restorable(model)
    other = opened.report([0.25])
    return opened.report([0.5]), lambda data: restored().tell([data, other])


def shuffled(opened, *messages, path=None):
    shuffler = kb.Shuffler(opened, path=path or new_path())
    for user, message in enumerate(messages):
        shuffler.add(message, user=user)
    return shuffler.finish()


def shares():
    opened, restored = restorable("Shuffle")
    other = opened.report([0.25])
    return opened.report([0.5]), lambda data: restored().tell(shuffled(opened, data, other))


def batch():
    opened, restored = restorable("Shuffle")
    valid = shuffled(opened, opened.report([0.5]), opened.report([0.25]))
    return valid, lambda data: restored().tell(data)


def shufflers_record():
    messages = [c.SHUFFLED.report([0.5]) for _ in range(2)]
    shuffled(c.SHUFFLED, *messages, path=(path := new_path()))
    return Path(path).read_bytes(), lambda data: shuffled(c.SHUFFLED, *messages, path=written(data))


def counter_log(part):
    """The log is a plan, an entry and a spare byte. The state names its length and its end."""
    path = Path(new_path())

    def publish():
        with Counter(3, rho=1, shape=2, path=path) as counter:
            return counter.extend(np.ones((2, 2)), step=0), counter.std

    publish()
    log_path, state = Path(f"{path}.log"), path.read_bytes()
    log = log_path.read_bytes()
    entry = log.rindex(b"fewb")
    parts = [log[:entry], log[entry:-1]]

    def use(data):
        new_log = b"".join([*parts[:part], data, *parts[part + 1 :]])
        log_path.write_bytes(new_log + b"\0")
        end = len(new_log).to_bytes(8, "little") + new_log[-CHECKSUM_BYTES:]
        body = state[:HEADER_BYTES] + end + state[HEADER_BYTES + len(end) : -CHECKSUM_BYTES]
        path.write_bytes(with_checksum(body))
        return publish()

    return parts[part], use


DECODERS = {
    "protocol": protocol,
    "reports": reports,
    "tally": tally,
    **{
        f"{kind.__name__}, {model}": functools.partial(kind, model)
        for kind in (phase, agent, report)
        for model in (None, "Central", "Local")
    },
    "phase, Shuffle": functools.partial(phase, "Shuffle"),
    "shares": shares,
    "batch": batch,
    "shuffler's record": shufflers_record,
    "counter's plan": functools.partial(counter_log, 0),
    "counter's entry": functools.partial(counter_log, 1),
}


def faults(valid, use, change):
    use(valid)
    found, unread = {}, 0
    for seed in range(ROUNDS):
        data = change(valid, random.Random(seed))
        try:
            with hang_guard():
                contents(use(data))
        except (Exception, Hang) as error:
            unread += "checksum" in str(error)
            if not (isinstance(error, ValueError) and is_clear(error)):
                found[repr(error)] = data[:2000]
    assert unread < ROUNDS / 4, "the changes do not reach the parser"
    return found


@pytest.mark.parametrize("name", DECODERS)
def test_a_changed_payload_works_or_is_refused(name):
    assert not faults(*DECODERS[name](), resealed)


def rewritten(text, rng):
    fields = json.loads(text)
    del fields["checksum"]
    changed = with_odd_token(json.dumps(fields).encode(), rng)
    try:
        checksum = zlib.crc32(json.dumps(json.loads(changed), sort_keys=True).encode())
    except RecursionError:
        checksum = 0
    return changed[:-1] + b', "checksum": %d}' % checksum


@pytest.mark.parametrize("policy", ["ucb+", "batched", "imed", "thompson", "flat-thompson"])
def test_a_changed_bandit_works_or_is_refused(policy):
    def use(text):
        found = ProbeBandit.from_json(text)
        for _ in range(3):
            found.tell(*found.ask(), 0.5)
        return found.summary(), found.ask_batch(), found.to_json()

    bandit = ProbeBandit(["a", ("b", 1)], 2, policy, rng=0)
    for reward in np.sin(range(20)):
        bandit.tell(*bandit.ask(), reward, id=bandit.rounds if bandit.rounds < 2 else None)
    assert not faults(bandit.to_json(), use, rewritten)


def test_every_kind_of_stored_bytes_is_fuzzed():
    sources = b"".join(path.read_bytes() for path in PACKAGE.rglob("*.py"))
    kinds = set(re.findall(rb'Format\(\s*b"(....)"', sources))
    assert kinds - FUZZED_ELSEWHERE == {build()[0][4:8] for build in DECODERS.values()}


def test_a_trusting_decoder_is_noticed():
    valid = Format(b"test", "a test").seal(bytes(8))
    assert faults(valid, lambda data: [0][data[HEADER_BYTES]], resealed)
