import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jastrow

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
JASTROW = [sys.executable, "-m", "jastrow"]
LEVELS = np.array([0.3, 0.4, 0.5, 0.6, 0.7])
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public test data are not beside the checkout")


def environment(*paths, **more):
    inherited = {key: value for key, value in os.environ.items() if key != "JASTROW_DEBUG"}
    return inherited | {"PYTHONPATH": os.pathsep.join(map(str, [ROOT / "tests", *paths]))} | more


def cli(*arguments, cwd=None, ok=True, env=None, **settings):
    """Run the real command. With ok=False it must fail, with no traceback."""
    done = subprocess.run(
        [*JASTROW, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, env=env or environment(), **settings
    )
    assert (done.returncode == 0) == ok, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def counts(k, n=10, x=LEVELS):
    """Responses with one observer for each row of k."""
    k = np.atleast_2d(k)
    names = np.repeat([f"{i:05}" for i in range(len(k))], k.shape[1])
    columns = {"alpha": np.broadcast_to(x, k.shape), "k": k, "n": np.broadcast_to(n, k.shape)}
    return jastrow.responses(pd.DataFrame({"observer": names} | {key: value.ravel() for key, value in columns.items()}))


def table(fits):
    return fits.drop_dims("point").to_dataframe()


def install(folder, name, source):
    """Lay out a plugin in `folder` as pip would, for a command whose PYTHONPATH has that folder."""
    info = folder / f"{name}-1.0.dist-info"
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[jastrow]\nsame = {name}\n")
    (folder / f"{name}.py").write_text(source)
