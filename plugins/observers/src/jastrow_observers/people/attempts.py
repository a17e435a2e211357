"""Whose each browser session is, and whether it counts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from jastrow import JastrowError, kit
from jastrow_observers.experiment.sessions import Session, is_database
from jastrow_observers.people.options import Reading

REPEATED = "another attempt under this id"


@dataclass
class Attempt:
    session: Session
    person: dict[str, str]
    """`observer`, `group`, and the factors from the questions."""
    excluded: str


def judge(options: Reading, found: list[Session]) -> list[Attempt]:
    """Of several attempts under one id, the first that was finished counts, or else the longest."""
    ranked = sorted(found, key=_standing)
    counted: dict[str, Session] = {}
    for session in ranked:
        counted.setdefault(_folded(options, session.participant), session)
    answers = _questionnaires(options, list(counted.values()))
    judged = []
    for session in ranked:
        own = counted[_folded(options, session.participant)]
        person = {"observer": own.participant, "group": options.label} | answers[own.key]
        reason = _reason(options, session, person) if session is own else REPEATED
        judged.append(Attempt(session, person | {"group": person["group"] or options.label}, reason))
    return judged


def notices(judged: list[Attempt], prefix: str) -> list[str]:
    """Of repeated attempts that may have been other people's."""
    files = {each.person["observer"]: each.session.path for each in judged if each.excluded != REPEATED}
    texts = []
    for attempt in judged:
        name, typed = attempt.person["observer"], attempt.session.participant
        if typed != name:
            both = f"{prefix + name!r} and {prefix + typed!r}"
            texts.append(f"{both} were taken for one person. If they are two, set `case_sensitive`.")
        elif attempt.session.path != files[name]:
            texts.append(
                "Some ids are in several files, and only one attempt of each counts. "
                "If all should count, read each file in its own step, with a `prefix`."
            )
    return list(dict.fromkeys(texts))


def _standing(session: Session) -> tuple[bool, int]:
    finished = session.is_finished()
    return not finished, 0 if finished else -len(session.by_step)


def _folded(options: Reading, text: str) -> str:
    return text if options.case_sensitive else text.casefold()


def _reason(options: Reading, session: Session, person: dict[str, str]) -> str:
    is_finished = session.is_finished()
    # JATOS files each return to a study as a result of its own, which an export may lack.
    lacks_runs = is_finished and session.design and not session.has_all_trials() and not is_database(session.path)
    reasons = [
        ("failed catch trials", session.failed_catches()),
        ("unfinished session", not is_finished and not options.keep_unfinished),
        ("trials missing from the export", lacks_runs and not options.keep_unfinished),
        ("group not given", not person["group"]),
    ]
    return next((reason for reason, applies in reasons if applies), "")


def _questionnaires(options: Reading, people: list[Session]) -> dict[str, dict[str, str]]:
    """By session, the factors and the group that the answers to the questions give."""
    wanted = options.factor | ({"group": options.group} if options.group else {})
    given = {session.key: session.answers() for session in people}
    asked = {question for answers in given.values() for question in answers}
    if wanted and not asked:
        raise JastrowError("This experiment asked no questions. Remove `factor` and `group`.")
    if unasked := set(wanted.values()) - asked:
        raise kit.unknown("question", min(unasked), asked)
    blank = set(map(kit.canonical, options.missing))
    found: dict[str, dict[str, str]] = {key: {} for key in given}
    for factor, question in wanted.items():
        texts = {key: " ".join(answers.get(question, "").split()) for key, answers in given.items()}
        spellings = _commonest_spellings(options, texts.values())
        for key, text in texts.items():
            found[key][factor] = "" if kit.canonical(text) in blank else spellings[_folded(options, text)]
    return found


def _commonest_spellings(options: Reading, texts: Iterable[str]) -> dict[str, str]:
    """Of equally common ones, the lower case wins."""
    counts = Counter(texts)
    rarest_first = sorted(counts, key=lambda text: (counts[text], text))
    return {_folded(options, text): text for text in rarest_first}
