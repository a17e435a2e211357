"""The one error type that users see, and the wording of its commonest cases."""

import difflib
import errno
import os
from collections.abc import Iterable

from pydantic import ValidationError


class JastrowError(ValueError):
    """A fault in the input or the surroundings. Its message names the cause and the fix."""


class DiskFull(JastrowError):
    """Stops a whole run, since no later step could save its work either."""


class Notice(UserWarning):
    """The warning for something that a user must know before trusting a result."""


def unknown(what: str, name: object, known: Iterable[object], fix: str = "") -> JastrowError:
    """The error for a misspelt name, with the nearest known name and the choices."""
    choices = list(dict.fromkeys(str(choice) for choice in known))
    message = f"There is no {what} {str(name)!r}."
    if near := difflib.get_close_matches(str(name), choices, n=1):
        message += f" Did you mean {near[0]!r}?"
    if choices:
        message += f" Choose from: {', '.join(choices[:30])}{', ...' if len(choices) > 30 else ''}."
    return JastrowError(f"{message} {fix}".strip())


def explain(error: BaseException) -> str:
    """One message for any exception, without a traceback."""
    if isinstance(error, JastrowError):
        return str(error)
    if isinstance(error, ValidationError):
        return " ".join(explain_option(e["loc"], e["msg"], e["input"], e["type"]) for e in error.errors()[:3])
    if isinstance(error, SystemExit):
        return (
            "Its code ended the program, as sys.exit() and argparse do. In a file of yours, put such lines under "
            '`if __name__ == "__main__":`.'
        )
    if is_disk_full(error):
        return "The disk is full. Free some space and run again: finished work is kept."
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}. Check the path and its permissions."
    return f"Unexpected {type(error).__name__}: {error}. Set JASTROW_DEBUG=1 to see where it arose."


def failure_of(error: BaseException) -> str:
    """The message for a piece of work that failed alone. A full disk, or debugging, stops the whole run."""
    if is_disk_full(error):
        raise DiskFull(explain(error)) from None
    if os.environ.get("JASTROW_DEBUG"):
        raise error
    return explain(error)


def explain_option(where: tuple[int | str, ...], problem: str, value: object, kind: str) -> str:
    problem = problem.removeprefix("Value error, ").rstrip(".")
    if not where:
        return f"{problem}."
    if kind == "missing":
        return f"Option {where[0]!r} is required."
    received = "" if kind == "value_error" else f"; got {str(value)[:80]!r}"
    return f"Option {where[0]!r}: {problem}{received}."


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, DiskFull) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
