"""What a user must know before trusting curves or group means."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jastrow_fitters.analysis import listing


def directions(people: Sequence[str], networks: Sequence[str]) -> Iterator[str]:
    """Of the observers whose curves run the other way."""
    if len(people):
        yield f"The curves of {listing(people, 30)} run against their group's. Check whether their keys were swapped."
    if len(networks):
        yield (
            f"The curves of {listing(networks, 30)} run the other way from the rest. "
            "Check whether `negative` and `positive` were swapped."
        )


def coverage(facts: Mapping[str, Any], factors: Sequence[str]) -> Iterator[str]:
    """Of the trials that a fit along and by `factors` has pooled, left out or used more than once."""
    if pooled := facts.get("pooled_over"):
        yield f"Curves pool trials that differ in {listing(pooled)}. To tell those apart, use `by`."
    if images := facts.get("pooled_images"):
        yield (
            f"A curve pools different images at one level, such as {listing(images)}, and no factor tells them apart. "
            "If they are conditions or items, make that a factor of the stimuli, as with a named group in `pattern`."
        )
    if lost := facts.get("trials_without_a_level"):
        have, were = ("trial has", "was") if lost == 1 else ("trials have", "were")
        yield f"{lost} answered {have} no {' or '.join(factors)}, and {were} left out."
    if absent := facts.get("observers_left_out"):
        yield f"`where` leaves no trial of {listing(absent)}."
    for factor, groups in facts.get("in_every_condition", {}).items():
        yield f"The trials of {listing(groups)} have no {factor}, so they stand in each {factor}."
