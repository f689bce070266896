"""Turns Python's values into the text and JSON that the index reads."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta, timezone
from typing import Any, Literal, TypeAlias

from ._errors import UsageError

Duration: TypeAlias = str | timedelta
"""A length of time, as a `timedelta` or as text such as `10m`, `6h` or `7d`."""
Moment: TypeAlias = str | date | timedelta
"""A time, a date, or a duration ago. A `datetime` with no zone is local time, and a date begins at midnight in UTC."""
Strings: TypeAlias = str | Iterable[str]
"""One string, or several."""
StrPath: TypeAlias = str | os.PathLike[str]
Mode: TypeAlias = Literal["hybrid", "keyword", "vector"]


def as_list(strings: Strings | None) -> Any:
    """Returns a list of the strings. A value of another type is passed on, for the index to refuse by its name."""
    if isinstance(strings, str):
        return [strings]
    if isinstance(strings, Mapping):
        raise UsageError('give a list of strings, not a dict; filters are written as ["source=docs", "price<100"]')
    return list(strings) if isinstance(strings, Iterable) else strings


def as_path(path: StrPath | None) -> object:
    """Returns the path with a leading `~` expanded, as a shell would have done. A URL is left as it is."""
    return os.path.expanduser(path) if isinstance(path, str | os.PathLike) else path


def plain(value: object) -> object:
    """Returns what stands in JSON for a duration, a time, a path or a mapping."""
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a value of type {type(value).__name__} has no meaning here")


_ENCODER = json.JSONEncoder(default=plain, allow_nan=False, separators=(",", ":"))


def to_json(arguments: Mapping[str, object]) -> str:
    """Returns the arguments that are not `None`, as a JSON object."""
    try:
        return _ENCODER.encode({name: value for name, value in arguments.items() if value is not None})
    except (TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"an argument cannot be read: {error}") from error
