"""What a report says first, and how its methods are arranged."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Section = dict[str, Any]
MOST_FINDINGS = 3


def take_answer(sections: Mapping[str, Section], lead: Sequence[str]) -> Section:
    """Move the findings and the first figure of the leading result out of its section."""
    results = [part for name, part in sections.items() if name.startswith(("fits.", "probes.")) and part["blocks"]]
    led = [part for part in results if part["id"] in lead]
    stating = [part for part in results if any(block.get("strong") for block in part["blocks"])]
    if not (chosen := next(iter([*led, *stating, *results]), None)):
        return {}
    findings = [block for block in chosen["blocks"] if block.get("strong")][:MOST_FINDINGS]
    findings = findings or [block for block in chosen["blocks"] if "text" in block][:MOST_FINDINGS]
    taken = findings + [block for block in chosen["blocks"] if "figure" in block][:1]
    chosen["blocks"] = [block for block in chosen["blocks"] if block not in taken]
    return chosen | {"blocks": taken}


def checks(sections: Iterable[Section]) -> dict[str, Section]:
    """Each note once, with the first section that has it."""
    found: dict[str, Section] = {}
    for part in sections:
        for note in part["notes"]:
            found.setdefault(note, part)
    return found


def methods(sections: Iterable[Section], struck: Sequence[str]) -> dict[str, str]:
    """Paragraphs by heading. Steps that say the same say it once."""
    said: dict[str, list[str]] = {"Stimuli": [], "Participants": [], "Networks": [], "Analysis": list(struck)}
    for part in sections:
        kind = part["id"].partition(".")[0]
        headings = {"stimuli": "Stimuli", "observers": "Participants" if part["of_people"] else "Networks"}
        own = said[headings.get(kind, "Analysis")]
        # What follows a step's first sentence may hold for it alone, so only a whole repeat is left out.
        own += [part["methods"]] if part["methods"] not in own else []
    return {heading: " ".join(texts).strip() for heading, texts in said.items() if any(texts)}
