"""From a network's probabilities to its trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow import JastrowError
from jastrow_observers.chance import generator


@dataclass
class Answering:
    """How responses are given. `words` name two answers, and `categories` any number."""

    choose: str
    repeats: int
    seed: int
    words: Sequence[str] = ()
    categories: Sequence[str] = ()

    def responses(self, name: str, ids: np.ndarray, wordings: Sequence[Mapping[str, Any]]) -> xr.Dataset:
        """One observer's, from its columns for each wording."""
        frames, chances = zip(*(self._trials(name, ids, columns) for columns in wordings), strict=True)
        responses = jastrow.responses(pd.concat(frames), measures=["order_effect"])
        if self.categories:
            responses["p_category"] = (("trial", "category"), np.concatenate(chances))
            responses["category"] = np.array(self.categories, object)
        return responses

    def _trials(self, name: str, ids: np.ndarray, columns: Mapping[str, Any]) -> tuple[pd.DataFrame, np.ndarray]:
        columns = dict(columns)
        chances = np.asarray(columns.pop("p_category") if self.categories else columns["p"], float)
        if len(unanswered := ids[np.isnan(chances).reshape(len(ids), -1).any(1)]):
            raise JastrowError(f"{name} gave no probability for {unanswered[0]}. Check its weights.")
        who = {"observer": name, "group": name, "human": False, "task": "category" if self.categories else "choice"}
        frame = pd.DataFrame({**who, "stimulus": ids, **columns})
        frame, chances = frame.loc[frame.index.repeat(self.repeats)], chances.repeat(self.repeats, 0)
        frame["response"] = self._best(chances) if self.choose == "best" else self._drawn(name, ids, columns, chances)
        if words := self.categories or self.words:
            frame["answer"] = np.array(words)[frame["response"].to_numpy(int)]
        return frame, chances

    def _best(self, chances: np.ndarray) -> np.ndarray:
        return np.asarray(chances.argmax(1) if self.categories else chances > 0.5)

    def _drawn(self, name: str, ids: np.ndarray, columns: Mapping[str, Any], chances: np.ndarray) -> np.ndarray:
        seed = columns.get("training_seed", self.seed)
        asked = (name, columns["wording"]) if "wording" in columns else (name,)
        draws = np.concatenate([generator(seed, *asked, stimulus).random(self.repeats) for stimulus in ids])
        return np.asarray((draws[:, None] >= chances.cumsum(1)[:, :-1]).sum(1) if self.categories else draws < chances)
