"""Builds results from their JSON, by the annotations of their fields."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

R = TypeVar("R", bound="Result")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Result:
    """The base of every result. `dataclasses.asdict` turns one into a dict."""

    @classmethod
    def _from_json(cls: type[R], values: dict[str, Any]) -> R:
        """Makes `values` the result's attributes, so a key that only a newer server sends does no harm."""
        for name, convert, default in _steps(typing.cast(type, cls)):
            value = values.get(name)
            if value is None:
                values[name] = default()
            elif convert:
                values[name] = convert(value)
        result = object.__new__(cls)
        object.__setattr__(result, "__dict__", values)
        return result


Converter = Callable[[Any], Any]


@functools.cache
def _steps(cls: type) -> list[tuple[str, Converter | None, Callable[[], Any]]]:
    """Returns the fields that need more than a copy: each one's name, converter, and value when it is absent."""
    steps = []
    for field in dataclasses.fields(cls):
        convert = _converter(field.type)
        default = field.default_factory if callable(field.default_factory) else None
        if convert or default:
            steps.append((field.name, convert, default or (lambda: None)))
    return steps


def _converter(annotation: Any) -> Converter | None:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is datetime:
        # Before Python 3.11, `fromisoformat` does not read the Z.
        return lambda text: datetime.fromisoformat(text.replace("Z", "+00:00"))
    if origin is None and isinstance(annotation, type) and issubclass(annotation, Result):
        return annotation._from_json
    if origin in (types.UnionType, typing.Union):
        return _converter(parts[0])
    if origin is list and (convert := _converter(parts[0])):
        return lambda items: [convert(item) for item in items]
    return None
