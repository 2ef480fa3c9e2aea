"""A bandit's JSON. Like the envelope of stored bytes, it has a kind, a version and a checksum."""

import json
import zlib
from typing import Any

_KIND = "fewbits.ProbeBandit"
_VERSION = 1
_LAST_FIELD = ', "checksum": '
_ENCODER = json.JSONEncoder(sort_keys=True, allow_nan=False)


def seal(fields: dict[str, Any]) -> str:
    text = _canonical({"kind": _KIND, "version": _VERSION, **fields})
    return f"{text.removesuffix('}')}{_LAST_FIELD}{zlib.crc32(text.encode())}}}"


def unseal(text: object) -> dict[str, Any]:
    if not isinstance(text, str | bytes | bytearray):
        raise TypeError(f"text must be a string of JSON, got {type(text).__name__}")
    try:
        body = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise damaged(error) from None
    if not isinstance(body, dict) or body.get("kind") != _KIND:
        raise ValueError(f"text must be a ProbeBandit's JSON, got {text[:60]!r}")
    if body.get("version") != _VERSION:
        raise ValueError(
            f"the bandit's JSON is in format {body.get('version')!r}, "
            f"and this release reads {_VERSION}"
        )
    checksum = body.pop("checksum", None)
    # A database may have stored the text with other spacing, or its keys in another order.
    if not _is_as_sealed(text) and checksum != zlib.crc32(_canonical(body).encode()):
        raise damaged("its checksum does not match")
    return body


def damaged(cause: object) -> ValueError:
    return ValueError(f"the bandit's JSON is damaged: {cause}")


def with_tuples(name: Any) -> Any:
    """A name as it was before JSON made lists of its tuples."""
    return tuple(map(with_tuples, name)) if isinstance(name, list) else name


def _is_as_sealed(text: str | bytes | bytearray) -> bool:
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    fields, _, end = data.rpartition(_LAST_FIELD.encode())
    return end == b"%d}" % zlib.crc32(fields + b"}")


def _canonical(body: dict[str, Any]) -> str:
    try:
        return _ENCODER.encode(body)
    except (ValueError, RecursionError) as error:
        raise damaged(error) from None
