"""People cannot be shown an image again, so a costly one that they may have answered is never replaced unasked."""

from jastrow import datasets
from jastrow.cache import Cache
from jastrow.errors import JastrowError
from jastrow.options import Ref
from jastrow.rendering import Drawing
from jastrow.store import load
from jastrow.study import Step, Study


def protect_answered(study: Study, cache: Cache, step: Step, drawing: Drawing) -> None:
    path = cache.outputs[step.id]
    replaced = drawing.replaces(path) if path.exists() else set(drawing.missing()["stimulus"])
    for other in study.steps.values() if replaced else ():
        if other.section != "observers" or other.skipped or Ref(step.id) not in other.stimuli:
            continue
        earlier = cache.outputs[other.id]
        trials = datasets.trials(load(earlier)).query("human") if earlier.exists() else None
        if path.exists():
            reads_trials = not other.component.has_networks() and other.component.input_files()
            answered = replaced if reads_trials or (trials is not None and len(trials)) else set()
        elif trials is not None and "image_hash" in trials and len(other.stimuli) == 1:
            # The step was renamed or its file removed, but people's earlier result tells what they saw.
            answered = replaced & set(trials["stimulus"])
        else:
            continue
        if answered:
            raise JastrowError(
                f"People in [{other.id}] have answered these images, and {len(answered)} would now be drawn again. "
                f"Restore the options, use another --out, or confirm with `--redo {step.name}`."
            )
