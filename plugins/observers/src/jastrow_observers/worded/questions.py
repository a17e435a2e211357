"""A question in every order of its answers, and the ways in which each answer may be spelt."""

from collections.abc import Sequence
from itertools import permutations

MOST_PERMUTED = 3


def orders(words: Sequence[str]) -> list[tuple[str, ...]]:
    """All orders of up to three answers. Of more, the rotations, in which each answer has each place once."""
    words = sorted(words)
    if len(words) <= MOST_PERMUTED:
        return list(permutations(words))
    return [(*words[i:], *words[:i]) for i in range(len(words))]


def filled(question: str, order: Sequence[str]) -> str:
    """The answers go one in each {}, or as a list into a single one."""
    parts = question.split("{}")
    fillings = order if len(parts) > 2 else [f"{', '.join(order[:-1])} or {order[-1]}"]
    return "".join(part + filling for part, filling in zip(parts, [*fillings, ""], strict=True))


def spellings(word: str) -> list[str]:
    """With and without a capital, and a space before it."""
    cased = {word, word[0].lower() + word[1:], word[0].upper() + word[1:]}
    return sorted(space + each for each in cased for space in ("", " "))
