"""A network that is trained as a whole, by default with the recipe of Zhang et al. (2024)."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

import jastrow
from jastrow import Many
from jastrow_observers.networks.learner import NetworkLearner, variable_of

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

    from jastrow_observers.networks.lesson import Lesson
    from jastrow_observers.networks.wrapper import TorchNetwork

CURVES = ("train_loss", "train_score", "validation_loss", "validation_score")


class Finetuned(NetworkLearner):
    """A whole network, or one cut off after a layer, trained on other stimuli. Training resumes after a kill."""

    name: ClassVar[str] = "finetuned"
    costly: ClassVar[bool] = True
    retrains: ClassVar[bool] = True
    answers_only: ClassVar[tuple[str, ...]] = (*NetworkLearner.answers_only, "threads")

    layer: str | None = None
    """Cut the network off after this layer, and put the head on its average."""
    epochs: int = Field(default=100, ge=1, le=10_000)
    """Passes through the training images."""
    train_batch: int = Field(default=32, ge=2)
    """Images for each step of Adam."""
    learning_rate: float = Field(default=1e-3, gt=0)
    """At the start."""
    decay: float = Field(default=0.9, gt=0, le=1)
    """The factor by which the learning rate falls."""
    decay_every: int = Field(default=5, ge=1)
    """Epochs between those falls."""
    weight_decay: float = Field(default=1e-3, ge=0)
    """Adam's L2 penalty."""
    dropout: float = Field(default=0.5, ge=0, lt=1)
    """Before the final layer."""
    mixed_precision: bool = True
    """Train in float16 where there is a CUDA GPU."""
    threads: int | None = Field(default=None, ge=1, le=1024)
    """Processor threads for training; by default the machine's, up to 8, whatever the number of workers. Another
    number rounds differently, and training magnifies that."""
    mean: Many[float] | None = (0.5,)
    """Subtracted from pixel values of 0 to 1: one number or three."""
    std: Many[Annotated[float, Field(gt=0)]] | None = (0.5,)
    """What they are then divided by."""

    def _names(self) -> list[tuple[str, Any]]:
        suffix = (f":{self.layer}" if self.layer else "") + (f" seed {self.seed}" if self.seed else "")
        return [(name if self.label else f"{name} fine-tuned{suffix}", model) for name, model in self.models()]

    def train(self, stimuli: xr.Dataset, target: str) -> xr.Dataset:
        import numpy as np

        from jastrow_observers.networks.lesson import lesson_of
        from jastrow_observers.networks.training import Trainee

        lesson, tables, ran = lesson_of(self, stimuli, target), [], {}
        parts = lesson.split(self.hold_out, self.seed)
        train, validation, test = (np.flatnonzero(parts == part) for part in ("train", "validation", "test"))
        held = test if len(test) else validation
        for name, model in self._names():
            trainee = Trainee(self, model, lesson)
            history = trainee.learn(name, train, lesson.targets[train], validation)
            table = lesson.summary(name, trainee.read(held, name), held, parameters=trainee.parameters())
            for curve in CURVES:
                table[curve] = (("observer", "epoch"), [[epoch.get(curve, np.nan) for epoch in history]])
            key = variable_of(name)
            table[key] = (f"byte_{key}", np.frombuffer(trainee.weights(), np.uint8), {"observer": name})
            tables.append(table.assign_coords(epoch=range(1, self.epochs + 1)))
            ran[name] = trainee.ran
        return self.stamp(jastrow.stack(tables), training=ran)

    def _trained(self, trained: xr.Dataset) -> Iterable[tuple[str, dict[str, Any], TorchNetwork]]:
        import numpy as np

        from jastrow_observers.networks.lesson import lesson_of
        from jastrow_observers.networks.training import Trainee

        lesson = lesson_of(self, self.training, self.target)
        rows = np.flatnonzero(lesson.split(self.hold_out, self.seed) == "train")
        for name, model in self._names():
            entry = self.entry(trained, name)
            network = Trainee(self, model, lesson, entry["weights"].tobytes()).network(entry["error"])
            yield name, entry, network.but(labels=lesson.targets[rows], refit=self._refitter(name, model, lesson, rows))

    def _refitter(self, name: str, model: Any, lesson: Lesson, rows: np.ndarray) -> Callable[..., Any]:
        import numpy as np

        from jastrow_observers.networks.training import Trainee

        def refit(labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
            networks = []
            for targets in labels:
                trainee = Trainee(self, model, lesson)
                trainee.learn(name, rows, targets, rows[:0])
                networks.append(trainee.network())
            return lambda images: np.stack([network.answers(images) for network in networks], 1)

        return refit

    def networks(self) -> dict[str, TorchNetwork]:
        return {name: network for name, _, network in self._trained(self.learned())}

    def observe(self, stimuli: xr.Dataset) -> xr.Dataset:
        frames, used, trained = [], {}, self.learned()
        for name, entry, network in self._trained(trained):

            def answer(framed: np.ndarray, network: TorchNetwork = network) -> dict[str, np.ndarray]:
                scores = network.scores(framed)
                return {"p": network.link(scores).numpy(), "reading": scores[:, 1].numpy()}

            values: dict[str, Any] = jastrow.map_batches(
                stimuli, answer, name, size=self.batch, prepare=network.prepare
            )
            reading = values.pop("reading") + entry["criterion"]
            values |= {"reading": reading} if entry["measure"] == "R2" else {}
            values |= {"learned": bool(entry["learned"]), "parameters": entry["parameters"]}
            frames.append(self.trials(name, stimuli, values))
            used[name] = network
        ran = jastrow.provenance(trained).get("training", {})
        return jastrow.stamp(self.finish(frames, used, stimuli), training=ran)

    def report_training(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        from matplotlib.ticker import MaxNLocator

        yield from super().report_training(result)
        figure, axes = jastrow.figure(2, size=(3.2, 2.4))
        for name, curve in ((name, curve) for name in result["observer"].values for curve in CURVES):
            style = (
                {"ls": ":"} if curve.startswith("train") else {"label": name, "marker": "." if self.epochs < 30 else ""}
            )
            axes[curve.endswith("score")].plot(
                result["epoch"], result[curve].sel(observer=name), c=jastrow.colour(name), **style
            )
        for ax, label in zip(axes, ("loss", result["measure"].values[0]), strict=True):
            ax.set(xlabel="epoch", ylabel=label)
            ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        jastrow.legend(figure)
        yield jastrow.FigureBlock(
            "learning", figure, "Learning curves: dotted on the training images, solid on the validation images."
        )

    def methods(self, result: xr.Dataset) -> str:
        part = f"cut off after {self.layer} and " if self.layer else ""
        precisions = {facts["precision"] for facts in jastrow.provenance(result).get("training", {}).values()}
        mixed = " in mixed float16 precision" if "mixed fp16" in precisions else ""
        return (
            f"{self.introduce(result)} Each was {part}trained{mixed} to predict {self.target} for {self.epochs} epochs "
            f"with Adam (batches of {self.train_batch}, a learning rate of {self.learning_rate:g} times {self.decay:g} "
            f"every {self.decay_every} epochs, weight decay {self.weight_decay:g}, dropout {self.dropout:g}), and the "
            f"last epoch's weights were used. {self.answering()}"
        )
