"""Holds a result to the annotations of its class."""

import dataclasses
import types
import typing


def check_shape(result):
    name = type(result).__name__
    fields = {field.name: field.type for field in dataclasses.fields(result)}
    assert not (extra := vars(result).keys() - fields.keys()), f"{name} lacks the fields {extra}"
    for field, annotation in fields.items():
        assert hasattr(result, field), f"the reply has no {name}.{field}"
        assert fits(getattr(result, field), annotation), f"{name}.{field} is {getattr(result, field)!r}"


def fits(value, annotation):
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is typing.Any:
        return True
    if origin is typing.Literal:
        return value in parts
    if origin in (types.UnionType, typing.Union):
        return any(fits(value, part) for part in parts)
    if origin is list:
        return isinstance(value, list) and all(fits(item, parts[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, parts[1]) for item in value.values())
    return isinstance(value, (int, float) if annotation is float else annotation)
