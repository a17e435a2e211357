"""The kinds of step. A new one needs an interface, an entry here, and a module in `steps` that `execution` lists."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    component: str
    """The `kind` of its components."""
    work: str
    """Their method that does the work."""
    gives: tuple[str, ...]
    """The kinds of dataset that its result can stand for."""
    takes: tuple[str, ...] = ()
    """The sections whose steps it is wired to."""


KINDS = {
    "stimuli": Kind("stimulus", "design", gives=("stimuli", "table")),
    "observers": Kind("observer", "observe", gives=("responses",), takes=("stimuli",)),
    "fits": Kind("fitter", "fit", gives=("fits", "table"), takes=("observers",)),
    "probes": Kind("probe", "probe", gives=("table",), takes=("stimuli", "observers")),
}
"""By their section in a study, each after those that it takes."""
FOLDERS = ("training", *KINDS)
"""Those with datasets among the results."""
