"""What the methods say of a browser experiment."""

from collections.abc import Iterator, Sequence

import pandas as pd

from jastrow_observers.experiment.design import Design
from jastrow_observers.experiment.sessions import Session
from jastrow_observers.people.wording import counted


def sentences(found: list[Session], trials: pd.DataFrame) -> list[str]:
    """Each different procedure in turn, and then how the `trials`' measures departed from it."""
    described = [tuple(_procedure(session.design)) for session in found if session.design]
    first, *others = list(dict.fromkeys(described)) or [()]
    texts = ["People took part in a web browser.", *first]
    for number, other in enumerate(others, 2):
        texts += [f"Version {number} of the experiment ran as follows.", *other]
    if described and len(described) < len(found):
        texts.append("The procedure of some sessions was not stored.")
    return [*texts, *_departures(found, trials)]


def _quoted(words: Sequence[str], link: str) -> str:
    *most, last = (f'"{word}"' for word in words)
    return f"{', '.join(most)} {link} {last}"


def _procedure(design: Design) -> Iterator[str]:
    yield _order(design)
    if design.task == "adjustment":
        coarse, fine = design.steps
        yield (
            f"With the image in view, they turned {counted(design.bars, 'bar')} from the horizontal to the tilts "
            f"that they saw, in steps of {coarse:g} and {fine:g} degrees."
        )
    else:
        yield _timing(design)
        yield _question(design)
    if design.confidence:
        yield f"After each answer they gave their confidence, from 1 to {design.confidence}."
    if design.degrees:
        yield (
            f"The images were to be {design.degrees:g} degrees wide: people matched a bank card on the screen, "
            f"and were asked to sit {design.distance:g} cm away."
        )
    else:
        yield "The images' size in degrees was not controlled."
    if design.catch_trials:
        yield (
            f"In {counted(design.catch_trials, 'catch trial')} they were told which answer to give, "
            f"and could fail {design.catch_errors or 'none'}."
        )


def _order(design: Design) -> str:
    times = {1: "once", 2: "twice"}.get(design.repeats, f"{design.repeats} times")
    text = f"They saw {counted(design.image_count, 'image')} {times}, in random order"
    if design.blocks > 1:
        rests = f"rests of at least {design.rest} s" if design.rest else "rests"
        text += f", in {design.blocks} blocks with {rests} between them"
    if design.practice:
        text += f", after {counted(design.practice, 'practice trial')}"
    return f"{text}."


def _timing(design: Design) -> str:
    phases = [
        ("a blank", design.gap),
        ("a fixation cross", design.fixation),
        ("the image", design.duration),
        ("a noise mask", design.mask),
    ]
    shown = ", ".join(f"{what} for {ms:,} ms" for what, ms in phases if ms)
    limit = f", for up to {design.timeout:,} ms" if design.timeout else ""
    return f"A trial showed {shown}, and then the answers{limit}; response times count from their appearance."


def _question(design: Design) -> str:
    subject = f'Asked "{design.prompt}", they' if design.prompt else "They"
    if design.task == "rating":
        low, high = design.scale
        low_end, high_end = [f' ("{end}")' for end in design.ends] if design.ends else ["", ""]
        return f"{subject} rated each image from {low}{low_end} to {high}{high_end}."
    if design.task == "category":
        return f"{subject} chose among {_quoted(design.words, 'and')}."
    sides = ", whose sides were swapped for about half of the people" if design.counterbalance else ""
    return f"{subject} chose between {_quoted(design.words, 'and')}{sides}."


def _departures(found: list[Session], trials: pd.DataFrame) -> Iterator[str]:
    def people(rows: pd.Series) -> str:
        return counted(trials["observer"][rows].nunique(), "person", "people")

    if "viewing_distance" in trials:
        asked = {session.design.distance for session in found if session.design}
        distances = trials["viewing_distance"]
        if (nearer := distances.notna() & ~distances.isin(asked)).any():
            yield (
                f"To keep that size on a small screen, we asked {people(nearer)} to sit nearer, "
                f"at {distances[nearer].min():g} cm or more."
            )
    if "bars_beside" in trials and (beside := trials["bars_beside"] == 1).any():
        yield f"The bars were below the image, but on a low screen beside it, in trials of {people(beside)}."
