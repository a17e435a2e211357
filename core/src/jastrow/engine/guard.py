"""People cannot be shown an image again, so a costly one that they may have answered is never replaced unasked."""

from jastrow.base.errors import JastrowError
from jastrow.data.frames import trials
from jastrow.data.store import load
from jastrow.engine.plans import Context
from jastrow.engine.study import Step
from jastrow.interfaces.options import Ref


def protect_answered(context: Context, stimuli: str, replaced: set[str]) -> None:
    """Raise if people have answered some of the `replaced` ids of the step `stimuli`."""
    for step in context.study.steps.values():
        sees_them = step.section == "observers" and not step.skipped and Ref(stimuli) in step.stimuli
        if replaced and sees_them and (answered := _answered(context, stimuli, step, replaced)):
            raise JastrowError(
                f"People in [{step.id}] have answered these images, and {len(answered)} would now be drawn again. "
                f"Restore the options, use another --out, or confirm with {context.redo_flag(stimuli)}."
            )


def _answered(context: Context, stimuli: str, step: Step, replaced: set[str]) -> set[str]:
    earlier = context.cache.outputs[step.id]
    people = trials(load(earlier)).query("human") if earlier.exists() else None
    if context.cache.outputs[stimuli].exists():
        reads_trials = not step.component.has_networks() and step.component.input_files()
        return replaced if reads_trials or (people is not None and len(people)) else set()
    # The step was renamed or its file removed, but people's earlier result tells what they saw.
    if people is not None and "image_hash" in people and len(step.stimuli) == 1:
        return replaced & set(people["stimulus"])
    return set()
