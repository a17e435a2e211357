"""Quick components that keep a log of the work they do. They are also a plugin, for tests of the command."""

import itertools
import os
import time
from pathlib import Path

import jastrow


def note(text):
    time.sleep(float(os.environ.get("TOY_PAUSE", 0)))
    if log := os.environ.get("TOY_LOG"):
        with Path(log).open("a") as file:
            told = [os.environ[name] for name in os.environ.get("TOY_TELL", "").split()]
            file.write(" ".join([text, *told, f"{os.getpid()}\n"]))


class Greys(jastrow.Stimulus):
    """Noisy grey squares."""

    name = "greys"
    design_only = ("seeds",)
    seeds: int = 2
    side: int = 16

    def design(self):
        import pandas as pd

        rows = [(f"a{i}-s{seed}", i / 4, seed) for seed in range(self.seeds) for i in range(5)]
        return pd.DataFrame(rows, columns=["stimulus", "alpha", "seed"])

    def batch_size(self):
        return 5

    def render(self, rows):
        import numpy as np

        note(f"draw {rows['stimulus'][0]}")
        noise = [np.random.default_rng(row.seed).uniform(0, 50, (self.side, self.side, 3)) for row in rows.itertuples()]
        return (noise + 200 * rows["alpha"].to_numpy()[:, None, None, None]).astype(np.uint8)


class Costly(Greys):
    """The same, as if they took days."""

    name = "costly"
    costly = True


class Bright(jastrow.Observer):
    """Answers 1 to images brighter than each threshold; fails for a negative one, and dies for -9."""

    name = "bright"
    threshold: jastrow.Many[float] = (120,)

    def split(self):
        return [self.replace(threshold=value) for value in self.threshold]

    def observe(self, stimuli):
        import numpy as np

        (threshold,) = self.threshold
        if threshold == -9:
            os.kill(os.getpid(), 9)
        if threshold < 0:
            raise RuntimeError("a fault in this model")

        life = itertools.count(int(os.environ.get("TOY_LIFE", -1)), -1)

        def look(images):
            if next(life) == 0:
                os.kill(os.getpid(), 9)
            note(f"look {threshold} {images.sum()}")
            return {"p": 1 / (1 + np.exp((threshold - images.mean((1, 2, 3))) / 30))}

        p = jastrow.map_batches(stimuli, look, "look", size=5)["p"]
        return jastrow.responses(
            {"observer": f"over {threshold:g}", "stimulus": stimuli["stimulus"], "p": p, "response": p > 0.5}
        )


@jastrow.hookimpl
def jastrow_components():
    return [Greys, Costly, Bright]
