"""Typed, documented settings, given as Python values or as the text of `--set KEY=VALUE`."""

import functools
import math
import os
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import msgspec

from agentzoo.errors import UsageError, unknown

Scope = Literal["stored", "structure", "user"]

Count = Annotated[int, msgspec.Meta(ge=1, le=1 << 16)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
NotNegative = Annotated[float, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Settings(msgspec.Struct, kw_only=True):
    """Base of an agent's settings. Declare each as `name: Annotated[type, setting("help")] = default`."""

    #: The settings of an agent's parts, which `includes` took in.
    groups: ClassVar[tuple[type, ...]] = ()

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Checked settings, from Python values or the text of `--set`."""
        return build(cls, values)


def setting(help: str, scope: Scope = "stored", **limits: Any) -> msgspec.Meta:
    """Describe a setting. `limits` are msgspec's: ge, gt, le, lt and so on.

    A weights file restores `stored` settings, dictates `structure` settings, and never sets `user` ones.
    """
    return msgspec.Meta(description=help, extra={"scope": scope}, **limits)


#: The type of a `device` setting, which `--device` sets.
Device = Annotated[Literal["auto", "cpu", "gpu"], setting("cpu, gpu, or auto: a GPU if there is one.", "user")]


class Field(NamedTuple):
    name: str
    type: Any
    default: Any
    help: str
    scope: Scope


@functools.cache
def fields(kind: type[Settings]) -> dict[str, Field]:
    described = {}
    for field in msgspec.structs.fields(kind):
        metas = [meta for meta in getattr(field.type, "__metadata__", ()) if isinstance(meta, msgspec.Meta)]
        meta = metas[-1] if metas else msgspec.Meta()
        scope = (meta.extra or {}).get("scope", "stored")
        default = None if field.default is msgspec.NODEFAULT else field.default
        described[field.name] = Field(field.name, field.type, default, meta.description or "", scope)
    return described


def names(kind: type[Settings], scope: Scope) -> set[str]:
    return {field.name for field in fields(kind).values() if field.scope == scope}


def includes[S: Settings](*groups: type[Settings]) -> Callable[[type[S]], type[S]]:
    """Decorates a class of settings to give it those of the parts that its agent is built from."""

    def extended(kind: type[S]) -> type[S]:
        declared = (field for group in groups for field in msgspec.structs.fields(group))
        added = [(field.name, field.type, field.default) for field in declared if field.name not in fields(kind)]
        shared = {"__doc__": kind.__doc__, "groups": (*kind.groups, *groups)}
        made = msgspec.defstruct(
            kind.__name__, added, bases=(kind,), module=kind.__module__, namespace=shared, kw_only=True
        )
        return typing.cast(type[S], made)

    return extended


def group_of(kind: type[Settings], name: str) -> str | None:
    """The title of the part that a setting belongs to: the first line of its class's docstring."""
    group = next((group for group in kind.groups if name in fields(group)), None)
    return (group.__doc__ or group.__name__).splitlines()[0].rstrip(".") if group else None


def build[S: Settings](kind: type[S], values: Mapping[str, Any]) -> S:
    known = fields(kind)
    for name in values:
        if name not in known:
            raise unknown("setting", name, known, "`agentzoo agents show NAME` lists an agent's settings.")
    try:
        return kind(**{name: convert(known[name], value) for name, value in values.items()})
    except TypeError as error:
        raise UsageError(f"{error}: give it with --set.") from error


def storable(settings: Settings) -> dict[str, Any]:
    """The settings that belong in a file, as plain JSON values."""
    private = names(type(settings), "user")
    return {name: value for name, value in msgspec.to_builtins(settings).items() if name not in private}


def as_text(value: Any) -> str:
    """A value as `--set` spells it."""
    if isinstance(value, list | tuple):
        return ",".join(map(as_text, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def convert(field: Field, given: Any) -> Any:
    value = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str) and value.lower() in ("none", "null") and _mentions(field.type, type(None)):
        return None
    if isinstance(value, str) and _mentions(field.type, bool):
        value = {"yes": True, "on": True, "no": False, "off": False}.get(value.lower(), value)
    if _mentions(field.type, tuple) and isinstance(value, str):
        value = [_as_number(part) for part in value.strip("[]() ").replace(",", " ").split()]
    elif _mentions(field.type, tuple) and isinstance(value, int | float):
        value = [value]
    elif isinstance(value, str) and (_mentions(field.type, int) or _mentions(field.type, float)):
        value = _as_number(value)
    try:
        converted = msgspec.convert(value, field.type, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{field.name}={as_text(given)} is not valid. {error}. {field.help}") from error
    if isinstance(converted, float) and not math.isfinite(converted):
        raise UsageError(f"{field.name}={as_text(given)} is not valid. Expected a finite number.")
    return converted


def _as_number(text: str) -> Any:
    """Python's spellings (.5, 100_000) are wider than the JSON ones that msgspec takes."""
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text


def _mentions(annotation: Any, kind: type) -> bool:
    if kind in (annotation, typing.get_origin(annotation)):
        return True
    return any(_mentions(part, kind) for part in typing.get_args(annotation))
