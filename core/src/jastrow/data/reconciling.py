"""What sources of responses must agree on before they are joined: who is in which group, and what a 1 means."""

from collections.abc import Collection, Sequence

import pandas as pd
import xarray as xr

from jastrow.data.cells import canonical
from jastrow.data.frames import unstated
from jastrow.data.schema import TASKS
from jastrow.data.stamps import provenance

KEYS = frozenset(
    "left right up down top bottom upper lower first second yes no true false space spacebar enter return shift ctrl "
    "control alt tab lshift rshift lctrl rctrl leftarrow rightarrow uparrow downarrow arrowleft arrowright arrowup "
    "arrowdown comma period slash".split()
)
"""Answers whose meaning depends on the instructions, so that two sources may rightly code them differently."""


def unstated_in(part: xr.Dataset, frame: pd.DataFrame) -> list[str]:
    """The observers of whom a source never said whether they are people."""
    recorded = provenance(part).get("unstated", [])
    still_default = frame["observer"][frame["observer"].isin(recorded) & (frame["group"] == "people")]
    return unstated(frame, part.variables) or list(still_default.unique())


def set_apart(frames: Sequence[pd.DataFrame], unsure: Sequence[list[str]]) -> list[str]:
    """Move each source's `unsure` observers out of a group `people` that it shares, in place. Returns notices."""
    rows = [frame["observer"].isin(names) for frame, names in zip(frames, unsure, strict=True)]
    sharing = [i for i, frame in enumerate(frames) if (frame["group"] == "people").any()]
    has_stated_people = any(frame["human"][~own].any() for frame, own in zip(frames, rows, strict=True))
    # The one source that may keep the name: any that asked for it, or else the first of several observers.
    keeper = next((i for i in sharing if not unsure[i]), next((i for i in sharing if len(unsure[i]) > 1), None))
    moved = []
    for i in (i for i in sharing if unsure[i] and i != keeper and len(sharing) > 1):
        is_alone = len(unsure[i]) == 1
        moved.append(unsure[i][0] if is_alone else f"people {i + 1}")
        frames[i].loc[rows[i], "group"] = moved[-1]
        if is_alone and has_stated_people:
            frames[i].loc[rows[i], "human"] = False
    if not moved:
        return []
    return [
        f"Responses that state neither `human` nor `group` were kept out of other sources' groups, as "
        f"{', '.join(map(repr, moved[:8]))}. State either to choose their place."
    ]


def _coding(frame: pd.DataFrame) -> dict[str, float]:
    """The response for each word, if the answers are words with a meaning of their own and one code each."""
    if "answer" not in frame or "correct" in frame or ("task" in frame and frame["task"].isin(TASKS[1:]).any()):
        return {}
    pairs = frame[["answer", "response"]].drop_duplicates().dropna()
    codes = {(canonical(word), code) for word, code in pairs.itertuples(index=False) if word != ""}
    coding = dict(codes)
    are_words = all(len(word) > 1 and word not in KEYS and word.replace(" ", "").isalpha() for word in coding)
    return coding if are_words and len(coding) == len(codes) and set(coding.values()) <= {0, 1} else {}


def align_words(frames: Sequence[pd.DataFrame]) -> list[str]:
    """Turn round, in place, each source that codes its words the other way from an earlier one. Returns notices."""
    known: list[dict[str, float]] = []
    texts = []
    for frame in frames if len(frames) > 1 else ():
        coding = _coding(frame)
        turned = {word: 1 - code for word, code in coding.items()}
        # With one word in common and two others, the sources ask different questions.
        alike = [other for other in known if other.keys() & coding and len(other | coding) <= 2]
        if alike and all(alike[0].get(word, code) == code for word, code in turned.items()):
            coding = turned
            for name in {"response", "p"} & set(frame):
                frame[name] = 1 - frame[name]
            if "reading" in frame:
                frame["reading"] = -frame["reading"]
            words = " and ".join(f"{word!r} as {code:g}" for word, code in sorted(coding.items()))
            groups = ", ".join(frame["group"].unique()[:8])
            texts.append(f"The answers of {groups} were coded the other way round. They now count {words}.")
        known.append(coding)
    return texts


def yield_to_factors(frame: pd.DataFrame, factors: Collection[str]) -> pd.DataFrame:
    """Stimuli may have a factor of their own called `task` or `answer`, which then takes that name."""
    return frame.drop(columns=[name for name in ("task", "answer") if name in factors], errors="ignore")


def spare_own_factors(frames: Sequence[pd.DataFrame]) -> Sequence[pd.DataFrame]:
    """Where one source has a factor of its own called `task`, the others' kinds of task are no levels of it."""
    own = [not frame["task"].isin([*TASKS, ""]).all() if "task" in frame else False for frame in frames]
    if not any(own):
        return frames
    return [
        frame if has else frame.drop(columns="task", errors="ignore") for frame, has in zip(frames, own, strict=True)
    ]
