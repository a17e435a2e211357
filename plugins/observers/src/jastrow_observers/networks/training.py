"""The training loop. An epoch depends only on its number and the saved state, so a resumed run ends the same."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, load_file, save, save_file
from torch import Tensor, nn

import jastrow
from jastrow import JastrowError
from jastrow_observers.chance import generator
from jastrow_observers.networks.lesson import Lesson
from jastrow_observers.networks.loading import last_linear
from jastrow_observers.networks.wrapper import TorchNetwork

if TYPE_CHECKING:
    from jastrow_observers.networks.finetuned import Finetuned


@contextmanager
def _using(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Trainee:
    """A model with a new head: as pretrained, or with the `weights` of an earlier training."""

    def __init__(self, recipe: "Finetuned", model: Any, lesson: Lesson, weights: bytes | None = None) -> None:
        self.recipe, self.lesson, self.built = recipe, lesson, recipe.build(model, recipe.seed)
        self.ran: dict[str, Any] = {}
        """Where and how `learn` ran, for provenance."""
        self.module, outputs = self.built.module, 2 if lesson.classes else 1
        # A number is learned in units of its spread, whatever its own scale.
        self.scale = 1.0 if lesson.classes else float(lesson.targets.std())
        own = last_linear(self.module) if self.built.classifies and not recipe.layer else None
        if own and recipe.source(model).library in ("module", "file", "own"):
            ending = recipe.wrap(self.built).anatomy.last_operation()
            if ending not in ("Addmm", "Mm"):
                raise JastrowError(
                    f"This model ends in {ending or 'something'} after its last linear layer. Remove that, or set "
                    "`layer`."
                )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            if own:
                self.cut, self.final = None, nn.Linear(own[1].in_features, outputs)
                self.module.set_submodule(own[0], self.final)
            else:
                plain = recipe.wrap(self.built)
                self.cut = recipe.layer or plain.stages[-1]
                sample = plain.activations(jastrow.read_images(lesson.stimuli, [0]), [self.cut])[self.cut]
                self.final = nn.Linear(sample.shape[1], outputs)
        self.final.register_forward_pre_hook(
            lambda layer, x: nn.functional.dropout(x[0], recipe.dropout, layer.training)
        )
        self.whole = self.module if own else nn.ModuleDict({"body": self.module, "head": self.final})
        if weights:
            self.whole.load_state_dict(load(weights))

    def _head(self, output: Tensor) -> Tensor:
        output = self.final(output.mean((2, 3))) if self.cut else output
        return output if self.lesson.classes else torch.cat([-output, output], 1) * self.scale

    def network(self, error: float = 1.0) -> TorchNetwork:
        """A frozen view of the present weights. A number's p is scaled by its held-out `error`."""
        self.whole.eval()
        network = self.recipe.wrap(self.built).but(head=self._head, cut=self.cut)
        self.final.to(network.device)
        return (
            network
            if self.lesson.classes
            else network.but(link=lambda scores: torch.special.ndtr(scores[:, 1] / error))
        )

    def _state(self) -> dict[str, Tensor]:
        return {key: value.detach().cpu().contiguous().clone() for key, value in self.whole.state_dict().items()}

    def parameters(self) -> int:
        return self.network().parameters() + sum(p.numel() for p in self.final.parameters() if self.cut)

    def weights(self) -> bytes:
        return save(self._state())

    def _readings(self, scores: Tensor) -> Tensor:
        return scores[:, 1] - scores[:, 0] if self.lesson.classes else scores[:, 1]

    def _loss(self, readings: Tensor, targets: Tensor) -> Tensor:
        if self.lesson.classes:
            return nn.functional.softplus(-targets * readings).mean()
        return (((readings - targets) / self.scale) ** 2).mean()

    def read(self, rows: np.ndarray, label: str, resumable: bool = True) -> np.ndarray:
        network = self.network()
        found = jastrow.map_batches(
            self.lesson.stimuli.isel(stimulus=rows),
            lambda framed: {"reading": self._readings(network.scores(framed)).numpy()},
            f"{label}: held-out images",
            size=self.recipe.batch,
            prepare=network.prepare,
            resumable=resumable,
        )
        return found["reading"]

    def learn(self, name: str, rows: np.ndarray, targets: np.ndarray, validation: np.ndarray) -> list[dict[str, float]]:
        """Train on these rows of the lesson, and return each epoch's losses and scores."""
        recipe, network = self.recipe, self.network()
        # Settled before a checkpoint changes the weights, since the memory layout decides the rounding.
        layout = torch.channels_last if network.anatomy.tuned else torch.contiguous_format
        self.whole.to(network.device, memory_format=layout)  # type: ignore[call-overload]
        adam = torch.optim.Adam(self.whole.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay)
        half = recipe.mixed_precision and network.device.type == "cuda"
        threads = recipe.threads or min(8, os.cpu_count() or 1)
        self.ran = {"device": network.device.type, "precision": "mixed fp16" if half else "fp32", "threads": threads}
        network, scaler = network.but(dtype=torch.float16 if half else torch.float32), torch.GradScaler(enabled=half)
        gpus = [network.device] if network.device.type == "cuda" else []
        with jastrow.workdir() as folder, torch.random.fork_rng(gpus), _using(threads):
            checkpoint = folder / f"{hashlib.sha256(name.encode() + targets.tobytes()).hexdigest()[:16]}.safetensors"
            history = self._resume(checkpoint, adam, scaler) if checkpoint.exists() else []
            for epoch in range(len(history), recipe.epochs):
                label = f"{name}, epoch {epoch + 1} of {recipe.epochs}"
                adam.param_groups[0]["lr"] = recipe.learning_rate * recipe.decay ** (epoch // recipe.decay_every)
                random = generator(recipe.seed, "epoch", epoch)
                torch.manual_seed(int(random.integers(2**62)))
                order = random.permutation(len(rows))
                history.append(self._epoch(network, adam, scaler, rows[order], targets[order], label))
                if len(validation):
                    # A kill before the checkpoint repeats the epoch, and these readings with it.
                    readings, truth = self.read(validation, label, resumable=False), self.lesson.targets[validation]
                    history[-1]["validation_loss"] = float(self._loss(torch.tensor(readings), torch.tensor(truth)))
                    history[-1]["validation_score"] = self.lesson.score(readings, validation)
                self._save(checkpoint, adam, scaler, history)
        return history

    def _epoch(
        self, network: TorchNetwork, adam: Any, scaler: Any, rows: np.ndarray, targets: np.ndarray, label: str
    ) -> dict[str, float]:
        self.whole.to(network.device).train()
        # Batches of nearly equal size: a last one of a single image would break batch norm.
        batches = np.array_split(np.arange(len(rows)), max(1, round(len(rows) / self.recipe.train_batch)))
        readings = np.empty(len(rows))

        def fetch(batch: np.ndarray) -> np.ndarray:
            return network.prepare(jastrow.read_images(self.lesson.stimuli, rows[batch]))

        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(fetch, batches[0])
            for number, batch in enumerate(jastrow.progress(batches, label), 1):
                framed = coming.result()
                coming = reader.submit(fetch, batches[number % len(batches)])
                read = self._readings(network.forward(framed))
                loss = self._loss(read, read.new_tensor(targets[batch]))
                if not loss.isfinite():
                    raise JastrowError(
                        f"Training diverged ({label}). Lower `learning_rate`, or turn off `mixed_precision`."
                    )
                adam.zero_grad()
                scaler.scale(loss).backward()
                scaler.step(adam)
                scaler.update()
                readings[batch] = read.detach().cpu().numpy()
        loss = self._loss(torch.tensor(readings), torch.tensor(targets))
        return {"train_loss": float(loss), "train_score": self.lesson.score(readings, rows)}

    def _save(self, path: Path, adam: Any, scaler: Any, history: list[dict[str, float]]) -> None:
        moments = adam.state_dict()["state"]
        tensors = {f"adam/{i}/{key}": v.cpu().contiguous() for i, state in moments.items() for key, v in state.items()}
        with jastrow.atomic(path) as temporary:
            try:
                save_file(self._state() | tensors, temporary, {"run": json.dumps([history, scaler.state_dict()])})
            except SafetensorError as error:
                # The core knows a full disk by its error number, which safetensors gives only as text.
                number = re.search(r"os error (\d+)", str(error))
                raise OSError(number and int(number[1]), str(error)) from None

    def _resume(self, path: Path, adam: Any, scaler: Any) -> list[dict[str, float]]:
        tensors, moments = load_file(path), dict[int, dict[str, Tensor]]()
        for key in [key for key in tensors if key.startswith("adam/")]:
            _, index, name = key.split("/")
            moments.setdefault(int(index), {})[name] = tensors.pop(key).clone()
        self.whole.load_state_dict(tensors)
        adam.load_state_dict(adam.state_dict() | {"state": moments})
        with safe_open(path, "pt") as file:
            history, scaling = json.loads(file.metadata()["run"])
        if scaling:
            scaler.load_state_dict(scaling)
        return list(history)
