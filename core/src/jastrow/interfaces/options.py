"""Types for options. Each takes what a study file, the command line or Python would naturally give."""

import glob
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, ValidationInfo
from pydantic.fields import FieldInfo

T = TypeVar("T")


def listed(value: Any) -> list[Any]:
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _labels(value: Any) -> list[int | str]:
    labels: list[int | str] = []
    for item in listed(value):
        if not re.fullmatch(r"\s*\d+\s*(-\s*\d+\s*)?(,\s*\d+\s*(-\s*\d+\s*)?)*", str(item)):
            labels.append(str(item).strip())
            continue
        for part in str(item).split(","):
            first, _, last = part.partition("-")
            low, high = int(first), int(last or first)
            if not 0 <= high - low < 100_000:
                raise ValueError(f"{part!r} is not a range; write the lower number first, as in 151-268")
            labels += range(low, high + 1)
    return list(dict.fromkeys(labels))


def _as_pair(text: str) -> str:
    """`block!=1` and `block>2` are `block=!=1` and `block=>2`."""
    comparison = re.fullmatch(r"([^=]+?)\s*(!=|<=|>=)(.*)", text) or re.fullmatch(r"([^=]+?)\s*([<>])([^=]*)", text)
    return f"{comparison[1]}={comparison[2]}{comparison[3]}" if comparison else text


def pairs(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    found: dict[str, list[str]] = {}
    for item in listed(value):
        name, equals, text = _as_pair(str(item)).partition("=")
        if not equals:
            raise ValueError(f"write NAME=VALUE, not {item!r}")
        found.setdefault(name.strip(), []).append(text.strip())
    return {name: texts if len(texts) > 1 else texts[0] for name, texts in found.items()}


def _base(info: ValidationInfo) -> Path:
    return (info.context or {}).get("base") or Path.cwd()


def _under(base: Path, value: Any) -> str:
    if re.search(r"[\x00-\x1f]", str(value)):
        raise ValueError(f"the backslashes in {value!r} were read as escapes; write the path with /")
    return str(base / Path(str(value).replace("\\", "/")).expanduser())


def _path(value: Any, info: ValidationInfo) -> str:
    return _under(_base(info), value)


def _pattern(value: Any, info: ValidationInfo) -> str:
    path = _path(value, info)
    return path if Path(path).exists() else _under(Path(glob.escape(str(_base(info)))), value)


def _path_or_name(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | Path):
        return value
    file = re.sub(r"(?<=\.py):\w+$", "", str(value))
    path = Path(_path(file, info))
    # A folder counts only if it holds a model's configuration, so it cannot shadow a name by accident.
    is_path = path.is_file() or any(path.glob("*.json"))
    return _path(value, info) if is_path else str(value)


Many = Annotated[tuple[T, ...], BeforeValidator(listed)]
"""One value or several. On the command line, repeat the flag."""
Word = Annotated[str, BeforeValidator(str)]
"""A value to look for in a table, be it text, a number or true."""
Labels = Annotated[tuple[int | str, ...], BeforeValidator(_labels)]
"""Class numbers, ranges such as `151-268`, or names."""
Pairs = Annotated[dict[str, T], BeforeValidator(pairs)]
"""A table, or `NAME=VALUE` texts."""
FilePath = Annotated[str, BeforeValidator(_path)]
"""A path, relative to the study file."""
FilePattern = Annotated[str, BeforeValidator(_pattern)]
"""A path with wildcards, relative to the study file."""
PathOrName = Annotated[Any, BeforeValidator(_path_or_name)]
"""A local file or model folder if there is one, else a name. From Python, also an object."""


@dataclass(frozen=True)
class Ref:
    """Stands for a dataset until a task opens it: first a step's name, then also its file and digest."""

    name: str
    path: Path | None = None
    digest: str = ""


@dataclass(frozen=True)
class _InputOf:
    kind: str

    def __call__(self, value: Any) -> Any:
        if value is None or isinstance(value, Ref):
            return value
        from jastrow.data.schema import check
        from jastrow.data.store import load

        return check(load(value) if isinstance(value, str | Path) else value, self.kind)


if TYPE_CHECKING:
    import xarray as xr

    Stimuli: TypeAlias = xr.Dataset
    """For `Input`: images with their factors."""
    Responses: TypeAlias = xr.Dataset
    """For `Input`: observers' trials."""
    Fits: TypeAlias = xr.Dataset
    """For `Input`: fitted curves."""
    Table: TypeAlias = xr.Dataset
    """For `Input`: any dataset."""
    Input = Annotated[T, "input"]
else:
    Stimuli, Responses, Fits, Table = (type(name, (), {}) for name in ("Stimuli", "Responses", "Fits", "Table"))

    class Input:
        """`Input[Stimuli]`: a step's name in a study, a file on the command line, a dataset in Python."""

        def __class_getitem__(cls, kind: type | str) -> Any:
            return Annotated[Any, AfterValidator(_InputOf(getattr(kind, "__name__", kind).lower()))]


def parts(field: FieldInfo) -> list[Any]:
    """Every type and annotation nested in an option's declaration."""
    found, pending = [], [field.annotation, *field.metadata]
    while pending:
        found.append(pending.pop(0))
        pending += get_args(found[-1])
    return found


def validators(field: FieldInfo) -> list[Any]:
    return [part.func for part in parts(field) if isinstance(part, AfterValidator | BeforeValidator)]


def input_kind(field: FieldInfo) -> str | None:
    """The dataset kind of an `Input` option; None for any other option."""
    return next((check.kind for check in validators(field) if isinstance(check, _InputOf)), None)


def names_files(field: FieldInfo) -> bool:
    return any(check in (_path, _pattern) for check in validators(field))
