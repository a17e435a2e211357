"""New names for the values of factors and groups."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from jastrow import JastrowError, kit
from jastrow_observers.people.options import TAKEN, Reading
from jastrow_observers.people.rows import speller


def recoded(options: Reading, frame: pd.DataFrame, of_stimuli: Sequence[str]) -> pd.DataFrame:
    """`of_stimuli` are the factors that the stimuli supply, and that would contradict new values."""
    known = ["group", *(name for name in frame if name not in (*TAKEN, "correct", "image_hash"))]
    known = [name for name in known if name in options.factor or name not in ("task", "answer")]
    for name, codes in options.recode.items():
        if name in of_stimuli:
            raise JastrowError(f"{name!r} is a factor of the stimuli, so `recode` cannot change it. Change it there.")
        if name not in known:
            raise kit.unknown("factor", name, known, "`recode` takes `group`, or a NAME from `factor`.")
        values = _new_values(options, frame[[name]], codes)
        frame = frame.assign(**{name: values if name == "group" else kit.typed(values, ".")})
    return frame


def _new_values(options: Reading, column: pd.DataFrame, codes: Mapping[str, Sequence[str]]) -> pd.Series:
    (name,) = column.columns
    places, seen = pd.factorize(column[name], use_na_sentinel=False)
    old = pd.DataFrame({name: seen})
    texts = np.array([_text(value) for value in seen], object)
    is_taken = np.zeros(len(old), bool)
    for new, values in codes.items():
        try:
            chosen = kit.select(old, {name: values}, speller(options), options.decimal)
        except JastrowError as error:
            raise JastrowError(f"`recode` takes NEW = OLD, as in {name}.early=1-4. {error}") from None
        chosen &= (texts != "") | ("" in values)
        if (twice := chosen & is_taken).any():
            raise JastrowError(
                f"`recode` calls {name} = {_text(seen[twice][0])} both {texts[twice][0]!r} and {new!r}. Keep one."
            )
        texts[chosen], is_taken = new, is_taken | chosen
    return pd.Series(texts[places], column.index, name=name, dtype=object)


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    return "" if pd.isna(value) else kit.canonical(value)
