"""Gives the answers of several browser experiments one coding, by their words."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jastrow import JastrowError, kit
from jastrow_observers.experiment.design import Design
from jastrow_observers.experiment.records import Record
from jastrow_observers.experiment.sessions import Session
from jastrow_observers.people.options import Reading


@dataclass
class Coding:
    """The word for each response. It is that of the first experiment, unless the options name one."""

    spell: Callable[[str], str]
    choices: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    is_stated: bool = False

    @classmethod
    def of(cls, options: Reading, found: list[Session]) -> Self:
        designs = [session.design for session in found if session.design]
        # Words that differ only in letter case must stay two words.
        are_distinct = all(len(set(map(kit.canonical, design.words))) == len(design.words) for design in designs)
        coding = cls(kit.canonical if are_distinct and not options.case_sensitive else str)
        coding._require_same_questions(found)
        first_words = {design.task: coding._words(design) for design in reversed(designs)}
        coding.choices = first_words.get("choice", ())
        coding.categories = first_words.get("category", ())
        if options.positive or options.negative:
            coding._follow(options, found)
        return coding

    def _words(self, design: Design | None) -> tuple[str, ...]:
        return tuple(map(self.spell, design.words)) if design else ()

    def _require_same_questions(self, found: list[Session]) -> None:
        first: dict[str, tuple[Hashable, Session]] = {}
        for session in found:
            for what, value in self._meanings(session.design).items():
                known, other = first.setdefault(what, (value, session))
                if value != known:
                    raise JastrowError(
                        f"{other.path} and {session.path} have different {what}: {known} and {value}. "
                        "Read each experiment in its own step."
                    )

    def _meanings(self, design: Design | None) -> dict[str, Hashable]:
        """What must be the same for two experiments' numbers to be pooled."""
        if design is None:
            return {}
        meanings: dict[str, Hashable] = {"confidence scales": design.confidence} if design.confidence else {}
        if design.task == "rating":
            meanings["ratings"] = (design.scale, tuple(map(self.spell, design.ends or ())))
        elif design.words:
            meanings["choices" if design.choices else "categories"] = tuple(sorted(self._words(design)))
        return meanings

    def _follow(self, options: Reading, found: list[Session]) -> None:
        if not self.choices or not all(session.design for session in found):
            raise JastrowError("These trials do not all have two words. Remove `positive` and `negative`.")
        positive, negative = set(map(self.spell, options.positive)), set(map(self.spell, options.negative))
        for low, high in (self.choices, self.choices[::-1]):
            if negative <= {low} and positive <= {high}:
                self.choices, self.is_stated = (low, high), True
                return
        raise JastrowError(
            f"The answers were {self.choices[0]!r} and {self.choices[1]!r}. Give one of them as `positive`."
        )

    def response(self, session: Session, code: int | None) -> int | None:
        words = self._words(session.design)
        if code is None or not words:
            return code
        common = self.choices if session.design and session.design.choices else self.categories
        return common.index(words[code])

    def answer(self, session: Session, record: Record) -> dict[str, str]:
        """The column `answer`, if any of the experiments has words."""
        if not (self.choices or self.categories):
            return {}
        words = self._words(session.design)
        return {"answer": words[record.response] if words and isinstance(record.response, int) else ""}

    def notices(self, found: list[Session]) -> list[str]:
        texts = []
        turned = {session.path for session in found if self._words(session.design) == self.choices[::-1] != ()}
        if turned and not self.is_stated:
            texts.append(
                f"The answers of {_listed(turned)} were coded the other way round. "
                f"They now count {self.choices[0]!r} as 0 and {self.choices[1]!r} as 1."
            )
        wordless = {session.path for session in found if not session.design and _has_choices(session)}
        if wordless:
            texts.append(
                f"The two words are not stored in {_listed(wordless)}, so its 0 and 1 cannot be aligned with other "
                "sources. Read it in its experiment's folder, beside `public`."
            )
        return texts


def _has_choices(session: Session) -> bool:
    return any(isinstance(record.response, int) for record in session.records("trial"))


def _listed(paths: set[Path]) -> str:
    """With their folders, since every database has the same name."""
    return ", ".join(sorted(f"{path.absolute().parent.name}/{path.name}" for path in paths))
