"""The keys that answer, by the names that browsers give them."""

import re
import string

from jastrow_observers.experiment.design import Task

ALIASES = {"left": "arrowleft", "right": "arrowright", "up": "arrowup", "down": "arrowdown", "space": " "}
NAMED = re.compile(r"arrow(left|right|up|down)|enter|shift|tab|backspace|delete|home|end|page(up|down)|f\d\d?")
DIGITS = "1234567890"


def spelt(key: str) -> str:
    name = ALIASES.get(key.lower(), key.lower())
    if len(name) != 1 and not NAMED.fullmatch(name):
        raise ValueError(f"no key is called {key!r}; give one character, or left, right, up, down, space or enter")
    return name


def usual(task: Task, responses: range) -> list[str]:
    if task == "rating":
        # On a scale such as -3 to 3, a digit would give another number than its own.
        digits = ["0" if point == 10 else str(point) for point in responses]
        are_distinct_keys = set(digits) <= set(DIGITS) and len(set(digits)) == len(digits)
        return digits if are_distinct_keys else []
    if task == "category":
        return list(DIGITS if len(responses) <= len(DIGITS) else string.ascii_lowercase)[: len(responses)]
    return list("fj" if task == "choice" else "dfjk")
