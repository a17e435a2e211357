"""What the methods say of any network."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jastrow

if TYPE_CHECKING:
    import xarray as xr


def introduce(result: xr.Dataset, precision: str) -> str:
    """The weights, and how they were shown the images."""
    shown: dict[str, dict[str, None]] = {}
    for facts in jastrow.provenance(result).get("networks", {}).values():
        shown.setdefault(facts["framing"], {})[facts["weights"]] = None
    return " ".join(
        f"The images went to {', '.join(tags)} {framing}, in {precision}." for framing, tags in shown.items()
    )


def answering(choose: str, repeats: int) -> str:
    if choose == "best":
        return "The response was the likeliest answer."
    return f"Responses were drawn with that probability, {repeats} for each image."
