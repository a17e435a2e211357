"""What the observers share that are asked in words: their answers, and the check of the unambiguous ends."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

import jastrow
from jastrow import Many, Pairs, Word, kit
from jastrow_observers.networks.observer import Columns, NetworkObserver

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr


class Worded(NetworkObserver):
    negative: Many[Word] = ()
    """The word for response 0. Further words are further wordings, each paired with one of `positive`."""
    positive: Many[Word] = ()
    """The word for response 1."""
    categories: Many[Word] = ()
    """In place of those two, a word for each of several answers."""
    ends: Pairs[tuple[Word, Word]] = {}
    """FACTOR = [LEVEL, LEVEL]: where the negative and the positive answer are unambiguous. By default the extremes of
    `alpha`, or of the stimuli's one numeric factor, in either order."""

    @model_validator(mode="after")
    def _has_answers(self) -> Self:
        if bool(self.categories) == bool(self.negative or self.positive):
            raise ValueError("give either `negative` and `positive`, or `categories`")
        if len(self.negative) != len(self.positive):
            raise ValueError("give as many words in `negative` as in `positive`, since they are asked in pairs")
        for words in self.word_sets():
            if len({kit.canonical(word) for word in words} - {""}) < max(len(words), 2):
                raise ValueError(f"the answers {list(words)} must be two or more different words")
        if len(self.ends) > (0 if self.categories else 1):
            raise ValueError("`ends` takes one factor, and only with `negative` and `positive`")
        return self

    def word_sets(self) -> list[tuple[str, ...]]:
        """The answers' words in each of their versions, in the order of the responses."""
        return [self.categories] if self.categories else list(zip(self.negative, self.positive, strict=True))

    def phrasings(self) -> tuple[str, ...]:
        """The texts into which the words go."""
        raise NotImplementedError

    def wordings(self) -> dict[str, tuple[str, tuple[str, ...]]]:
        """Each phrasing with each set of words, by name."""
        sets = self.word_sets()
        return {
            phrasing + (f" ({', '.join(sorted(words))})" if len(sets) > 1 else ""): (phrasing, words)
            for phrasing in self.phrasings()
            for words in sets
        }

    def naming(self) -> dict[str, Any]:
        """The answers and wordings of a `Pass`."""
        first = tuple(map(kit.canonical, self.word_sets()[0]))
        return {"categories" if self.categories else "words": first, "wordings": list(self.wordings())}

    def answered(self, probabilities: np.ndarray) -> Columns:
        """From (image, wording, answer)."""
        return {"p_category": probabilities} if self.categories else {"p": probabilities[..., 1]}

    def factors_needed(self) -> list[str]:
        return list(self.ends)

    def factors_given(self) -> list[str]:
        return [*super().factors_given(), "wording"]

    def notices(self, result: xr.Dataset) -> Iterable[str]:
        from jastrow_observers.worded.ends import failures, passing

        return failures(passing(jastrow.trials(result), self.ends))

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        from jastrow_observers.worded.display import by_wording
        from jastrow_observers.worded.ends import passing

        trials = jastrow.trials(result)
        return [by_wording(trials, passing(trials, self.ends))]

    def asked(self) -> str:
        """For the methods."""
        phrasings = ", ".join(f'"{phrasing}"' for phrasing in self.phrasings())
        words = "; ".join(" or ".join(f'"{word}"' for word in words) for words in self.word_sets())
        return f"{phrasings}, with the answers {words}"
