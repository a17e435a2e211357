"""Loading further parts of a model of transformers, from the very revision that its weights are filed under."""

from pathlib import Path
from typing import Any

import transformers

from jastrow import JastrowError
from jastrow_observers.models.sources import Source, locate


def revision(source: Source) -> str | None:
    """None for a local folder."""
    return None if Path(source.spec).is_absolute() else (locate(source) or [])[-1].parent.name


def load(auto: Any, source: Source, **options: Any) -> Any:
    transformers.utils.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    try:
        return auto.from_pretrained(source.spec, revision=revision(source), **options)
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().splitlines()[0][:300]
        raise JastrowError(
            f"{auto.__name__} cannot load {source.name}: {cause} Give a whole model of a kind that this observer takes."
        ) from None
