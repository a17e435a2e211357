"""ImageNet-1k's classes, by number, WordNet id or name."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec

from pydantic import TypeAdapter

import jastrow
from jastrow import JastrowError
from jastrow_observers.models.sources import INSTALL


@cache
def _classes() -> list[tuple[str, str]]:
    if find_spec("timm") is None:
        raise JastrowError(f"Class names come from timm. From the jastrow folder, run: {INSTALL}")
    from timm.data import ImageNetInfo

    info = ImageNetInfo("imagenet-1k")
    return [(synset, info.label_name_to_description(synset, detailed=False)) for synset in info.label_names()]


def search(text: str) -> list[str]:
    wanted = TypeAdapter(jastrow.Labels).validate_python(text)
    lines = [f"{index:4}  {synset}  {names}" for index, (synset, names) in enumerate(_classes())]
    found = [
        line
        for i, line in enumerate(lines)
        if i in wanted or (isinstance(wanted[0], str) and wanted[0].lower() in line.lower())
    ]
    if not found:
        raise JastrowError(f"No ImageNet-1k class fits {text!r}. Try a shorter or a more specific word.")
    return found


def indices(labels: Sequence[int | str]) -> list[int]:
    """Names must match whole: "duck" is only part of the platypus's name."""
    found = []
    for label in labels:
        if isinstance(label, int):
            matches = [label] if label < 1000 else []
        else:
            known = [{synset, names.lower(), *names.lower().split(", ")} for synset, names in _classes()]
            matches = [index for index, names in enumerate(known) if label.lower() in names]
        if len(matches) != 1:
            problem = f"could be class {' or '.join(map(str, matches))}" if matches else "is not an ImageNet-1k class"
            raise JastrowError(f"{label!r} {problem}. `jastrow labels TEXT` looks up the numbers, 0 to 999.")
        found += matches
    return list(dict.fromkeys(found))
