"""What a report shows in place of people's ids, the study's own names, and the paths of this machine."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jastrow.data.stamps import provenance
from jastrow.data.striking import reason
from jastrow.report.cast import Cast

OF_PEOPLE = ("observer", "reference", "member", "participant", "exclude")
"""The variables and options that hold people's ids."""
FOLDERS = re.compile(r"""(?<![^\s"'(=\[])(?:[A-Za-z]:[\\/]|\\\\|/)(?:[^\s"'\\/]+[\\/])+""")
"""All of an absolute path but its last name."""
COULD_BE_PROSE = re.compile(r"[^\W\d_]+|[\d.]{1,4}")


@dataclass
class Sharing:
    cast: Cast
    pseudonyms: Mapping[str, str]
    labels: Mapping[str, str]
    colours: Mapping[str, str]
    folders: Sequence[Path] = ()
    """Known ones, whose names may have spaces."""

    def key(self) -> Any:
        """All that a cached section depends on."""
        return [
            list(self.cast.is_human.items()),
            self.pseudonyms,
            self.labels,
            self.colours,
            list(map(str, self.folders)),
        ]

    @contextmanager
    def styled(self) -> Iterator[None]:
        from jastrow.kit.figures import styled

        groups = {self.labels.get(group, group): is_human for group, is_human in self.cast.is_human.items()}
        chosen = {self.labels.get(group, group): colour for group, colour in self.colours.items()}
        with styled([name for name in groups if groups[name]], [name for name in groups if not groups[name]], chosen):
            yield

    @cached_property
    def _unmistakable(self) -> dict[str, str]:
        return {person: name for person, name in self.pseudonyms.items() if person not in self.cast.other_names}

    def dataset(self, dataset: xr.Dataset) -> xr.Dataset:
        """For a component's `report`, which then never meets an id."""
        shown = dataset.assign_attrs(provenance=json.dumps(self._facts(provenance(dataset))))
        for name, variable in dataset.variables.items():
            names = self._names_in(str(name))
            if names and variable.dtype.kind in "OU" and name not in ("stimulus", "image_hash"):
                codes, values = pd.factorize(variable.values.ravel(), use_na_sentinel=False)
                renamed = np.array([names.get(value, value) for value in values], object)[codes]
                update = {name: (variable.dims, renamed.reshape(variable.shape), variable.attrs)}
                shown = shown.assign_coords(update) if name in dataset.coords else shown.assign(update)
        return shown

    def _names_in(self, variable: str) -> Mapping[str, str]:
        if variable == "excluded":
            return {reason("observer", person): reason("observer", name) for person, name in self.pseudonyms.items()}
        return {**self.labels, **(self.pseudonyms if variable in OF_PEOPLE else {})}

    def _facts(self, facts: Any) -> Any:
        """Provenance names people in lists."""
        if isinstance(facts, dict):
            return {key: value if key == "options" else self._facts(value) for key, value in facts.items()}
        if not isinstance(facts, list):
            return facts
        people = {person: name for person, name in self.pseudonyms.items() if person not in self.cast.is_human}
        names = {**people, **self.labels}
        return [names.get(item, item) if isinstance(item, str) else self._facts(item) for item in facts]

    def component(self, component: Any) -> Any:
        """With pseudonyms in the options that pick people, which its methods may quote."""
        prefix, column = getattr(component, "prefix", ""), getattr(component, "participant", None)

        def hidden(key: str, value: Any) -> Any:
            if isinstance(value, dict):
                return {name: hidden(name, own) for name, own in value.items()}
            if isinstance(value, tuple) and key in (*OF_PEOPLE, column, "@file", "@path"):
                return tuple(self.pseudonyms.get(f"{prefix}{each}", "(a participant)") for each in value)
            return value

        options = type(component).model_fields.keys() - component.input_kinds().keys()
        return component.model_copy(update={key: hidden(key, getattr(component, key)) for key in options})

    @cached_property
    def _ids(self) -> re.Pattern[str]:
        """An id that could be a word or a count is taken for an id only in quotes, or as a file's name."""
        ids = sorted(self._unmistakable, key=len, reverse=True)
        plain = "|".join(re.escape(each) for each in ids if COULD_BE_PROSE.fullmatch(each)) or "(?!)"
        others = "|".join(re.escape(each) for each in ids if not COULD_BE_PROSE.fullmatch(each)) or "(?!)"
        forms = [rf"(?:{others})(?![\w-])", rf"(?<=['\"])(?:{plain})(?=['\"])", rf"(?:{plain})(?=\.[a-z])"]
        return re.compile(rf"(?<![\w-])(?:{'|'.join(forms)})", re.IGNORECASE)

    def _pseudonym(self, found: re.Match[str]) -> str:
        """A notice may quote an id as it was typed, in another letter case."""
        alike = (name for person, name in self.pseudonyms.items() if person.casefold() == found[0].casefold())
        return self.pseudonyms.get(found[0]) or next(alike, "(a participant)")

    def text(self, text: str) -> str:
        """For what did not come from a `dataset` of ours, such as an error."""
        for folder in sorted(map(str, self.folders), key=len, reverse=True):
            text = text.replace(f"{folder}/", "").replace(f"{folder}\\", "")
        return self._ids.sub(self._pseudonym, FOLDERS.sub("", text))

    def table(self, frame: pd.DataFrame) -> pd.DataFrame:
        def shown(column: pd.Series) -> pd.Series:
            if pd.api.types.is_numeric_dtype(column):
                return column
            return column.map({cell: self.text(cell) if isinstance(cell, str) else cell for cell in column.unique()})

        frame = frame.rename(columns=lambda name: self.text(name) if isinstance(name, str) else name)
        return frame.apply(shown) if len(frame) else frame

    def figure(self, figure: Any) -> None:
        """Put the study's labels on the axes, in place."""
        from matplotlib.text import Text

        for text in figure.findobj(Text):
            text.set_text(self.labels.get(text.get_text(), self.text(text.get_text())))

    def options(self, value: Any) -> Any:
        """JSON values."""
        if isinstance(value, dict):
            return {key: self.options(own) for key, own in value.items()}
        if isinstance(value, list):
            return list(map(self.options, value))
        if isinstance(value, str):
            return Path(value).name if Path(value).is_absolute() else self.text(value)
        return value
