"""The head of a network that gives a logit for each answer."""

from collections.abc import Callable

from torch import Tensor

from jastrow_observers.runtime.backbone import Head


def head_of(logits: Callable[[Tensor], Tensor], categories: tuple[str, ...]) -> Head:
    """Without `categories` there are two answers."""
    return Head(logits, link=lambda scores: scores.softmax(1), categories=categories) if categories else Head(logits)
