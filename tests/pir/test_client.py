"""What keeps a client from leaking its index or returning wrong bytes."""

import copy
import os
import pickle
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fewbits import _files, pir
from fewbits.pir._wire import ANSWER
from pir.parties import DEMAND_OF, client_of, plan_for, ragged

MESSAGES = ragged(12, 40)
SERVER = pir.Server(MESSAGES)
HELD = [2, 5, 7]
UNHELD = [index for index in range(12) if index not in HELD]
ONE_SHOT = ["partition", "mix", "shrink"]


def client(scheme="partition", held=HELD, **options):
    return client_of(plan_for(scheme, 12, 3), MESSAGES, held, **options)


@pytest.mark.parametrize("scheme", ONE_SHOT)
def test_a_one_shot_scheme_needs_a_path_or_a_promise(scheme):
    with pytest.raises(ValueError, match=r"pass path=.*one_shot=True"):
        client(scheme, one_shot=False)


@pytest.mark.parametrize("scheme", ONE_SHOT)
def test_a_retry_resends_and_a_second_retrieval_is_refused(scheme):
    own = client(scheme, seed=None)
    with pytest.raises(ValueError, match="no query yet"):
        own.retry()
    query = own.query(3)
    for index in (3, 4, HELD[0]):
        with pytest.raises(ValueError, match=r"spent.*'mds'.*serves every later index"):
            own.query(index)
    assert own.spent
    assert own.retry() == query
    assert own.decode(SERVER.answer(query)) == own.decode(SERVER.answer(query), 3) == MESSAGES[3]
    with pytest.raises(ValueError, match="the one that was queried"):
        own.decode(SERVER.answer(query), 4)


def test_falling_back_to_mds_spends_the_set_too():
    clients = [client("mix", [0, 1, 2], seed=seed) for seed in range(10)]
    constant = client("mds").query(3)
    assert constant in [each.query(3) for each in clients]
    assert all(each.spent for each in clients)


@pytest.mark.parametrize("index", [HELD[0], 12, -1, 1.5, "3"])
def test_a_refused_index_spends_nothing(index, tmp_path):
    own = client(path=tmp_path / "spent")
    with pytest.raises((ValueError, TypeError), match="index must"):
        own.query(index)
    assert not own.spent
    assert not (tmp_path / "spent").exists()


def test_a_new_client_resumes_from_the_path(tmp_path):
    path = tmp_path / "spent"
    earlier_twin = client(path=path)
    query = client(path=path).query(3)
    other_query = client(held=[0, 2, 9], path=path).query(4)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    resumed = client("shrink", HELD[::-1], path=path)
    assert resumed.retry() == query
    assert resumed.decode(SERVER.answer(query)) == MESSAGES[3]
    assert client(held=[0, 2, 9], path=path).retry() == other_query
    for refused in (resumed, earlier_twin):
        with pytest.raises(ValueError, match="spent"):
            refused.query(4)


@pytest.mark.spawns
def test_the_record_survives_a_process_that_dies_after_its_query(tmp_path):
    script = """
import os, sys
from fewbits import pir
manifest = pir.Server([b""] * 12).manifest()
held = dict.fromkeys([2, 5, 7], b"")
client = pir.Client(pir.Plan(12, 3, "independent"), held, manifest, "spent")
os.write(1, client.query(3))
os._exit(0)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    restarted = client(path=tmp_path / "spent")
    assert restarted.retry() == run.stdout
    with pytest.raises(ValueError, match="spent"):
        restarted.query(4)


def test_a_set_stays_spent_when_the_database_grows_or_the_set_is_patched(tmp_path):
    def query(count, held):
        plan, messages = pir.Plan(count, 30, "independent"), [b"x"] * count
        return client_of(plan, messages, held, path=tmp_path / "spent").query(500)

    query(1000, range(30))
    with pytest.raises(ValueError, match="is spent"):
        query(1001, range(30))
    with pytest.raises(ValueError, match="shares 29 of its 30"):
        query(1000, range(1, 31))
    assert query(1000, range(25, 55))


@pytest.mark.parametrize(("count", "size"), [(1000, 30), (1000, 500), (400, 300)])
def test_overlaps_are_refused_from_a_chance_of_1e_minus_12(count, size, tmp_path):
    def query(first):
        plan, messages = pir.Plan(count, size, "independent"), [b""] * count
        held = range(first, first + size)
        return client_of(plan, messages, held, path=tmp_path / "spent").query(count - 1)

    tails = stats.hypergeom(count, size, size).sf(np.arange(size) - 1)
    refused = int(np.argmax(tails < 1e-12))
    query(0)
    with pytest.raises(ValueError, match=f"shares {refused} of"):
        query(size - refused)
    assert query(size - refused + 1)


def test_a_query_that_was_interrupted_once_recorded_can_be_retried(tmp_path, monkeypatch):
    def interrupt(*arguments, replace=_files.replace):
        replace(*arguments)
        raise KeyboardInterrupt

    own = client(path=tmp_path / "spent")
    monkeypatch.setattr(_files, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        own.query(3)
    with pytest.raises(ValueError, match="spent"):
        own.query(4)
    assert own.decode(SERVER.answer(own.retry())) == MESSAGES[3]


def test_no_query_leaves_unless_it_is_recorded(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("disk full")

    own = client(path=tmp_path / "spent")
    monkeypatch.setattr(_files, "replace", fail)
    with pytest.raises(OSError, match="disk full"):
        own.query(3)
    with pytest.raises(ValueError, match="no query yet"):
        own.retry()


@pytest.mark.parametrize("contents", [b"", b"my notes", SERVER.manifest()])
def test_another_file_is_neither_trusted_nor_overwritten(contents, tmp_path):
    (path := tmp_path / "file").write_bytes(contents)
    with pytest.raises(ValueError, match="a record of spent sets"):
        client(path=path)
    assert path.read_bytes() == contents


def test_racing_threads_get_one_query():
    own = client()

    def attempt(index):
        try:
            return own.query(index)
        except ValueError:
            return None

    with ThreadPoolExecutor(8) as pool:
        assert [query for query in pool.map(attempt, UNHELD) if query] == [own.retry()]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_client_cannot_be_copied(duplicate):
    with pytest.raises(TypeError, match="cannot be copied"):
        duplicate(client())


def test_a_client_is_of_no_use_in_another_process(monkeypatch):
    own = client()
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(ValueError, match="forked child"):
        own.query(3)


def test_a_repr_keeps_the_secrets():
    first, second = client(), client(held=[0, 1, 3])
    assert first.query(4) != second.query(9)
    assert repr(first) == repr(second)


def test_an_mds_client_never_guesses_which_index_is_meant():
    own = client("mds", one_shot=False)
    answer = SERVER.answer(own.query(3))
    assert own.decode(answer) == MESSAGES[3]
    assert own.query(HELD[0]) == own.query(9) == own.retry()
    with pytest.raises(ValueError, match="2 queries await"):
        own.decode(answer)
    assert own.decode(answer, 9) == MESSAGES[9]
    assert own.decode(answer) == MESSAGES[HELD[0]]
    assert not own.spent
    with pytest.raises(ValueError, match="needs index="):
        client("mds").decode(answer)


def errors(scheme, spoil, messages=MESSAGES):
    """What each wanted index makes of a spoilt answer."""
    found = set()
    plan = plan_for(scheme, len(messages), 3)
    manifest = pir.Manifest(pir.Server(messages).manifest())
    for wanted in UNHELD:
        own = client_of(plan, messages, HELD, manifest, seed=wanted)
        with pytest.raises(ValueError, match=r"answer") as caught:
            own.decode(spoil(own.query(wanted)))
        found.add(str(caught.value))
    return found


@pytest.mark.parametrize("scheme", DEMAND_OF)
def test_damage_gives_one_error_whatever_is_wanted(scheme):
    def flip(query):
        answer = bytearray(SERVER.answer(query))
        answer[-5] ^= 1
        return answer

    assert errors(scheme, flip) == {"an answer is damaged: its checksum does not match"}


@pytest.mark.parametrize("scheme", DEMAND_OF)
@pytest.mark.parametrize("count", [12, 300])
def test_a_changed_database_gives_one_error_whatever_is_wanted(scheme, count):
    table = np.random.default_rng(0).integers(256, size=(count, 41), dtype=np.uint8)
    messages, server = [row.tobytes() for row in table], pir.Server(table)
    for row, columns in [(0, [40]), (HELD[0], [3]), (count - 1, [1, 9])]:
        table[row, columns] ^= 0x80
        assert errors(scheme, server.answer, messages) == {
            "the database has changed: the answer does not match the manifest"
        }
        table[row, columns] ^= 0x80
    longer = pir.Server([message + b"more" for message in messages])
    (error,) = errors(scheme, longer.answer, messages)
    assert "the database has changed" in error


@pytest.mark.parametrize("scheme", DEMAND_OF)
def test_a_blanked_message_gives_one_error_whatever_is_wanted(scheme):
    """A checksum with a short period would miss a run of equal changes."""
    messages = [b"\xff" * 4080] * 12
    server = pir.Server([bytes(4080), *messages[1:]])
    assert errors(scheme, server.answer, messages) == {
        "the database has changed: the answer does not match the manifest"
    }


def test_a_forged_answer_never_becomes_wrong_bytes():
    """The change is the fingerprints' modulus."""
    own = client_of(pir.Plan(4, 3, "independent", "partition"), [b"x" * 16] * 4, range(3))
    payload = bytearray(ANSWER.open(pir.Server([b"x" * 16] * 4).answer(own.query(3))))
    for place, change in enumerate((0x1CCA5A5A19E4D6E3C).to_bytes(9, "little"), -16):
        payload[place] ^= change
    with pytest.raises(ValueError, match="may be probing"):
        own.decode(ANSWER.seal(payload))


def test_a_bad_answer_leaves_the_client_usable():
    own = client()
    answer = SERVER.answer(own.query(3))
    with pytest.raises(ValueError, match="cut short"):
        own.decode(answer[:-1])
    assert own.decode(SERVER.answer(own.retry())) == MESSAGES[3]


def test_held_messages_are_copied_and_may_be_labelled():
    held = pd.Series({index: bytearray(MESSAGES[index]) for index in HELD[::-1]})
    own = pir.Client(pir.Plan(12, 3), held, SERVER.manifest())
    for message in held:
        message.clear()
    assert own.decode(SERVER.answer(own.query(11))) == MESSAGES[11]


GOOD = {index: MESSAGES[index] for index in HELD}


@pytest.mark.parametrize(
    ("changes", "error", "text"),
    [
        ({"held": {2: MESSAGES[2]}}, ValueError, "the plan's 3 indices, got 1"),
        ({"held": GOOD | {0: b""}}, ValueError, "the plan's 3 indices, got 4"),
        ({"held": dict.fromkeys([0, 1, 12], b"")}, ValueError, r"\[0, 12\), got 12"),
        ({"held": dict.fromkeys([0, 1, -1], b"")}, ValueError, "got -1"),
        ({"held": GOOD | {5: bytes(len(MESSAGES[5]))}}, ValueError, "message 5 is stale"),
        ({"held": GOOD | {5: MESSAGES[5] + b"\0"}}, ValueError, "message 5 is stale"),
        ({"held": GOOD | {5: "text"}}, TypeError, "must be bytes, got str"),
        ({"held": HELD}, TypeError, "must map indices"),
        ({"plan": pir.Plan(13, 3)}, ValueError, "13 messages, and the manifest lists 12"),
        ({"plan": None}, TypeError, "must be a Plan"),
        ({"manifest": pir.Plan(12, 3).to_bytes()}, ValueError, "expected a manifest"),
        ({"one_shot": "no"}, TypeError, "one_shot must be"),
    ],
)
def test_bad_arguments(changes, error, text):
    arguments = {"plan": pir.Plan(12, 3), "held": GOOD, "manifest": SERVER.manifest()}
    with pytest.raises(error, match=text):
        pir.Client(**arguments | changes)


def test_a_path_is_checked_even_where_it_is_not_used():
    with pytest.raises(TypeError, match="path must be a string or a Path, got 3"):
        client_of(pir.Plan(3, 1), ragged(3, 5), [0], path=3)
