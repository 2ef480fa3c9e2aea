"""The envelope, files of state, and the source of privacy randomness."""

import copy
import os
import pickle
import stat
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewbits import _files
from fewbits._envelope import Format
from fewbits._records import pack_record, unpack_record
from fewbits._secure import Uncopyable, byte_source

NOTE = Format(b"NOTE", "a note")


def test_the_layout_is_the_documented_one():
    body = b"fewbNOTE\1\0\3\0\0\0\0\0\0\0abc"
    assert NOTE.seal(b"a", np.frombuffer(b"bc", "u2")) == body + zlib.crc32(body).to_bytes(
        4, "little"
    )


@given(st.lists(st.binary(max_size=20), max_size=3))
def test_every_cut_extension_and_flipped_bit_is_refused(parts):
    sealed = NOTE.seal(*parts)
    assert NOTE.open(sealed) == b"".join(parts)
    for place in range(len(sealed)):
        with pytest.raises(ValueError, match="cut short"):
            NOTE.open(sealed[:place])
        flipped = bytearray(sealed)
        flipped[place] ^= 1 << place % 8
        with pytest.raises(ValueError, match="a note"):
            NOTE.open(flipped)
    with pytest.raises(ValueError, match="too long"):
        NOTE.open(sealed + b"\0")


def test_long_payloads_have_zlibs_checksum(tier):
    rng = np.random.default_rng(0)
    data = memoryview(rng.bytes(200_000))
    for size in [32767, 32768, 38400, 38401, *rng.integers(199_000, size=100)]:
        sealed = NOTE.seal(rng.bytes(4), data[size % 67 :][:size])
        assert sealed[-4:] == zlib.crc32(sealed[:-4]).to_bytes(4, "little")
        assert NOTE.open(sealed) == sealed[18:-4]


@pytest.mark.parametrize("length", [0, 3, 100_000])
def test_sealing_in_place_gives_the_same_bytes(length):
    def fill(payload):
        for part in np.array_split(payload, 2):
            part.fill(7)
            yield part

    assert NOTE.seal_in_place(length, fill) == NOTE.seal(b"\7" * length)


def test_strided_bytes_open():
    assert NOTE.open(np.repeat(np.frombuffer(NOTE.seal(b"abc"), np.uint8), 2)[::2]) == b"abc"


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (Format(b"LIST", "a list").seal(), ValueError, "got kind b'LIST'"),
        (NOTE._replace(version=2).seal(), ValueError, "format 2, and this release reads 1"),
        (b"<html>", ValueError, "fewbits did not write"),
        ("text", TypeError, "must be bytes, got str"),
    ],
)
def test_foreign_bytes_name_their_cause(data, error, cause):
    with pytest.raises(error, match=cause):
        NOTE.open(data)


def test_a_record_keeps_its_header_and_arrays():
    table = np.arange(6).reshape(2, 3).T
    payload = NOTE.open(NOTE.seal(*pack_record({"n": 1}, {"t": table}, {"i": np.int64})))
    text = b'{"n":1,"arrays":[["t","i",[3,2]]]}'
    assert payload == len(text).to_bytes(8, "little") + text + table.tobytes()
    header, arrays = unpack_record(payload, {"i": np.int64})
    assert (header, arrays["t"].tolist()) == ({"n": 1}, table.tolist())


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"3",
        b"{}",
        b"[" * 100_000,
        b'{"arrays":[["t","O",[1]]]}',
        b'{"arrays":[["t","i",[9]]]}',
        b'{"arrays":[["t","i",[-1]]]}',
        b'{"arrays":[["t","i",["a",4611686018427387904]]]}',
    ],
    ids=len,
)
def test_a_malformed_record_is_named(text):
    payload = memoryview(len(text).to_bytes(8, "little") + text)
    with pytest.raises(ValueError, match="a note is malformed"), NOTE.parsing():
        unpack_record(payload, {"i": np.int64})


def test_a_record_has_nothing_after_its_arrays():
    payload = b"".join(pack_record({}, {}, {}))
    with pytest.raises(ValueError, match="must take 21 bytes, got 22"):
        unpack_record(memoryview(payload + b"\0"), {})


def test_a_file_is_private_and_replaced_through_its_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "state")
    _files.replace(tmp_path / "link", b"new")
    assert (tmp_path / "state").read_bytes() == b"new"
    assert stat.S_IMODE((tmp_path / "state").stat().st_mode) == 0o600


@pytest.mark.parametrize(("path", "error"), [(3, TypeError), (b"x", TypeError), ("", ValueError)])
def test_what_names_no_file_is_refused(path, error, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match="path must"):
        _files.replace(path, b"")
    with pytest.raises(error, match="path must"):
        _files.LockedFile(path)


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def full(_):
        raise OSError("the disk is full")

    _files.replace(tmp_path / "state", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="full"):
        _files.replace(tmp_path / "state", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"state": b"old"}


def test_a_locked_file_has_one_holder(tmp_path):
    first = _files.LockedFile(tmp_path / "state")
    assert first.read() is None
    first.write(b"kept")
    (tmp_path / "link").symlink_to(tmp_path / "state")
    with pytest.raises(ValueError, match="already open"):
        _files.LockedFile(tmp_path / "link")
    first.close()
    with pytest.raises(ValueError, match="closed"):
        first.write(b"late")
    assert _files.LockedFile(tmp_path / "state").read() == b"kept"


def test_writers_that_wait_lose_no_update(tmp_path):
    def append(_):
        with closing(_files.LockedFile(tmp_path / "state", wait=True)) as file:
            file.write((file.read() or b"") + b".")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(append, range(24)))
    assert (tmp_path / "state").read_bytes() == b"." * 24


def test_only_an_insecure_seed_repeats():
    assert byte_source(None)(16) != byte_source(None)(16)
    assert byte_source(0)(16) == byte_source(0)(16)
    with pytest.raises(TypeError, match="insecure_rng"):
        byte_source("seed")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_what_spends_privacy_cannot_be_copied(duplicate):
    with pytest.raises(TypeError, match="cannot be copied"):
        duplicate(Uncopyable())
