"""A network's pooled activations, kept in the store so that no image passes through it twice."""

import hashlib
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from jastrow import kit
from jastrow_observers.runtime.anatomy import Anatomy
from jastrow_observers.runtime.module_hash import hash_module
from jastrow_observers.runtime.threads import spread

Read = tuple[str, tuple[int, int] | None]
"""A layer, and the grid that it is averaged down to."""
Found = dict[Read, np.ndarray]
IMAGE_SHARE = 1e-3
"""Of the store, what one image's maps at one grid may take. Larger ones cost about as much to read as to compute."""
CODE = [kit.hash_file(path) for path in sorted(Path(__file__).parent.glob("*.py"))]


def _is_close(recorded: bytes, output: np.ndarray) -> bool:
    values = np.frombuffer(recorded, np.float32)
    return values.shape == output.shape and np.allclose(values, output, rtol=0, atol=1e-5 * abs(output).max())


class Recall:
    """An entry holds all that is known of one framed image in one network.

    Its key hashes the framed pixels and the module itself, so nothing that goes into a pass can change unnoticed.
    `settings` is whatever else does: the normalisation, the precision and the device.
    """

    def __init__(self, store: kit.Store, anatomy: Anatomy, settings: Any) -> None:
        self.store = store
        libraries = {type(part).__module__.partition(".")[0] for part in anatomy.module.modules()} | {"torch"}
        versions = [(name, str(getattr(sys.modules.get(name), "__version__", ""))) for name in sorted(libraries)]
        facts = [hash_module(anatomy.module, parameters=True), settings, versions, CODE]
        self._network = hashlib.sha256(repr(facts).encode())
        self._tell_apart(anatomy.expected.float().numpy())

    def _tell_apart(self, output: np.ndarray) -> None:
        """A module may depend on what no hash can see. Its `output` for a trial image must be the recorded one."""
        output = np.nan_to_num(output).ravel()
        while (known := self.store.get(self._network.hexdigest())) and not _is_close(known, output):
            self._network.update(b"another")
        if not known:
            self.store.put(self._network.hexdigest(), known := output.tobytes())
        # Entries that outlive this record then belong to no other network.
        self._network.update(known)

    def _key(self, image: np.ndarray) -> str:
        digest = self._network.copy()
        digest.update(repr((image.shape, image.dtype)).encode())
        digest.update(np.ascontiguousarray(image).data)
        return digest.hexdigest()[:32]

    def read(self, framed: np.ndarray, wanted: Sequence[Read], compute: Callable[[np.ndarray], Found]) -> Found:
        """`compute` gets the images for which something is missing. It may give more than is wanted."""
        keys = spread(self._key, framed)
        entries = {key: load(kept) if (kept := self.store.get(key)) else {} for key in keys}
        missing = [key for key, entry in entries.items() if not all(repr(read) in entry for read in wanted)]
        if missing:
            found = compute(framed[[keys.index(key) for key in missing]])
            worthwhile = self._worthwhile(found)
            for row, key in enumerate(missing):
                known, new = entries[key], {repr(read): values[row, ...] for read, values in found.items()}
                if added := {name: new[name] for name in worthwhile if name not in known}:
                    self.store.put(key, save(known | added))
                entries[key] = new | known
        return {read: np.stack([entries[key][repr(read)] for key in keys]) for read in wanted}

    def _worthwhile(self, found: Found) -> list[str]:
        sizes: Counter[Any] = Counter()
        for (layer, grid), values in found.items():
            sizes[layer == kit.Tap.OUTPUT, grid] += values[0].nbytes
        most = self.store.limit * IMAGE_SHARE
        return [repr((layer, grid)) for layer, grid in found if sizes[layer == kit.Tap.OUTPUT, grid] <= most]
