"""Prints jastrow's speed as ratios to peers measured in the same run, at the usual size and at ten times it.

python benchmarks/run.py [NAME ...] [--scale 1]
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import fitting
import networks
import stimuli
import worded

# For the tests' tiny models and their simulated designs and peers.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

BENCHMARKS = {
    "bayes": fitting.bayes,
    "modes": fitting.modes,
    "groups": fitting.groups,
    "large-groups": fitting.large_groups,
    "power": fitting.power,
    "trials": fitting.trials,
    "imagenet": networks.imagenet,
    "zero-shot": worded.zero_shot,
    "vlm": worded.vlm,
    "gradcam": networks.gradcam,
    "rdm": networks.rdm,
    "layers": networks.layers,
    "shuffles": networks.shuffles,
    "gratings": stimuli.gratings,
    "diffusion": stimuli.diffusion,
    "study": stimuli.study,
}


def measure(name: str, scale: int) -> str:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        line = BENCHMARKS[name](scale, Path(folder))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return f"{name} x{scale}: {line}; peak {peak:.2f} GB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(BENCHMARKS), help=", ".join(BENCHMARKS))
    parser.add_argument("--scale", type=int, nargs="+", default=[1, 10])
    arguments = parser.parse_args()
    # A fresh process for each, so that none inherits another's memory or warm caches.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in arguments.names:
            for scale in arguments.scale:
                print(pool.submit(measure, name, scale).result(), flush=True)
