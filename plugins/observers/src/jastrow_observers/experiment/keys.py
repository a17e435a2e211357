"""The keys that answer, by the names that browsers give them."""

import re
import string

from jastrow_observers.experiment.design import Design

ALIASES = {"left": "arrowleft", "right": "arrowright", "up": "arrowup", "down": "arrowdown", "space": " "}
NAMED = re.compile(
    r"arrow(left|right|up|down)|page(up|down)|f\d\d?|enter|shift|tab|backspace|delete|insert|home|end|escape|capslock"
)
DIGITS = "1234567890"


def spelt(key: str) -> str:
    name = ALIASES.get(key.lower(), key.lower())
    if len(name) != 1 and not NAMED.fullmatch(name):
        raise ValueError(f"no key is called {key!r}; give one character, or left, right, up, down, space or enter")
    return name


def usual(design: Design) -> list[str]:
    if design.task == "rating":
        return _of_scale(design.responses)
    if design.task == "category":
        return _of_categories([word.strip().lower() for word in design.categories])
    return list("fj" if design.task == "choice" else "dfjk")


def _of_scale(points: range) -> list[str]:
    """A digit gives its own number, but for 0 on a scale that ends at 10. Other scales are left to the arrows."""
    if points.start < 0 or points.stop > len(DIGITS) + 1:
        return []
    return list(dict.fromkeys(str(point % 10) for point in points))


def _of_categories(words: list[str]) -> list[str]:
    """The key 3 must not give the answer 8."""
    if all(len(word) == 1 and word.isascii() for word in words):
        return words
    needs_letters = len(words) > len(DIGITS) or any(word.isdigit() for word in words)
    return list(string.ascii_lowercase if needs_letters else DIGITS)[: len(words)]
