"""A browser experiment, from Python and for the command line."""

from pathlib import Path
from typing import ClassVar

from jastrow_observers.experiment.options import Settings


class Experiment(Settings):
    """Build a browser experiment: a folder for `jastrow experiment serve`, with a JATOS archive in it."""

    name: ClassVar[str] = "experiment"

    def build(self, folder: Path | str) -> None:
        from jastrow_observers.experiment.building import build

        build(self, Path(folder))
