"""Builds a command from a component's options. Flags pass text, and pydantic converts it."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from jastrow.interfaces.component import Component
from jastrow.interfaces.options import input_kind, listed, parts


def default_of(field: FieldInfo) -> str:
    """An option's default as a user would type it; "" if there is none."""
    value = None if field.is_required() else field.get_default(call_default_factory=True)
    if isinstance(value, dict):
        return ", ".join(f"{key}={item}" for key, item in value.items())
    return "" if value is None else ", ".join(str(v).lower() if isinstance(v, bool) else str(v) for v in listed(value))


def shape_of(field: FieldInfo) -> tuple[Any, str]:
    """The type that the flag collects, and a word for its value."""
    found = parts(field)
    if input_kind(field):
        return str, "FILE.nc"
    if field.annotation is bool:
        return bool, "BOOL"
    choices = [str(word) for part in found if get_origin(part) is Literal for word in get_args(part)]
    word = "|".join(choices) or ("INT" if int in found and str not in found else "NUMBER" if float in found else "TEXT")
    for part in found:
        if get_origin(part) is dict:
            return list[str], "NAME=VALUE..."
        if get_origin(part) is tuple and ... not in get_args(part):
            return tuple[(str,) * len(get_args(part))], " ".join([word] * len(get_args(part)))  # type: ignore[misc]
        if get_origin(part) in (tuple, list):
            return list[str], f"{word}..."
    return str, word


def command(cls: type[Component], action: Callable[..., None]) -> Callable[..., None]:
    """A typer command with a flag for each option of `cls`, and the parameters of `action` after its first.

    It calls `action` with the component that the flags describe.
    """
    own = list(inspect.signature(action, eval_str=True).parameters.values())[1:]
    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in own]
    for key, field in cls.model_fields.items():
        flag, (collects, word) = key.replace("_", "-"), shape_of(field)
        note = "[required]" if field.is_required() else f"[default: {default_of(field)}]" if default_of(field) else ""
        option = typer.Option(
            f"--{flag}/--no-{flag}" if collects is bool else f"--{flag}",
            help=" ".join(f"{field.description or ''} {note}".split()),
            metavar=word,
            show_default=False,
        )
        annotation = Annotated[collects | None, option]  # type: ignore[valid-type]
        parameters.append(inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))

    def call(**given: Any) -> None:
        extras = {parameter.name: given.pop(parameter.name) for parameter in own}
        action(cls(**{key: value for key, value in given.items() if value not in (None, [], ())}), **extras)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call.__doc__ = cls.__doc__
    return call
