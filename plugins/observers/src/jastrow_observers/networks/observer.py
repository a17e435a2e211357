"""What all network observers share: answering from `p`, and naming and loading models."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

import jastrow
from jastrow import Many, PathOrName
from jastrow_observers.networks import weights as sources

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import xarray as xr

    from jastrow_observers.networks.loading import Model
    from jastrow_observers.networks.wrapper import TorchNetwork

INSTALL = "pip install './plugins/observers[torch]'"
Pixel = Annotated[int, Field(ge=0)]


class NetworkObserver(jastrow.Observer):
    """Implement `networks`, and this answers with each of them."""

    answers_only: ClassVar[tuple[str, ...]] = ("choose", "repeats", "batch", "device")

    choose: Literal["sample", "best"] = "sample"
    """Draw each response with probability `p`, or give the likelier one."""
    repeats: int = Field(default=1, ge=1, le=10_000)
    """Responses to each image."""
    seed: int = Field(default=0, ge=0)
    """The seed of all that is random."""
    batch: int = Field(default=8, ge=1)
    """Images at a time."""

    def observe(self, stimuli: xr.Dataset) -> xr.Dataset:
        import pandas as pd

        frames = []
        for name, network in self.networks().items():

            def answer(images: np.ndarray, network: jastrow.Network = network) -> dict[str, np.ndarray]:
                return {"p": network.answers(images)}

            frames.append(self.trials(name, stimuli, jastrow.map_batches(stimuli, answer, name, size=self.batch)))
        return self.stamp(jastrow.combine(jastrow.responses(pd.concat(frames)), stimuli))

    def trials(
        self, name: str, stimuli: xr.Dataset, values: Mapping[str, Any], seed: int | None = None
    ) -> pd.DataFrame:
        """One observer's trials, from `p` and any other values for each stimulus."""
        import numpy as np
        import pandas as pd

        from jastrow_observers.chance import generator

        ids, seed = stimuli["stimulus"].values, self.seed if seed is None else seed
        frame = pd.DataFrame({"observer": name, "group": name, "human": False, "stimulus": ids, **values})
        if frame["p"].isna().any():
            raise jastrow.JastrowError(
                f"{name} gave no probability for {ids[frame['p'].isna()][0]}. Check its weights."
            )
        frame = frame.loc[frame.index.repeat(self.repeats)]
        if self.choose == "best":
            return frame.assign(response=frame["p"] > 0.5)
        draws = np.concatenate([generator(seed, name, stimulus).random(self.repeats) for stimulus in ids])
        return frame.assign(response=draws < frame["p"])


def _pixels() -> Any:
    from collections import OrderedDict

    from torch import nn

    return nn.Sequential(OrderedDict(input=nn.Identity()))


class ModelObserver(NetworkObserver):
    """A network observer whose models are loaded by name."""

    needs: ClassVar[dict[str, str]] = dict.fromkeys(("torch", "timm"), INSTALL)
    architectures: ClassVar[dict[str, Callable[[], Any]]] = {"pixels": _pixels}
    """Further names for `model`, each with a function that builds its module."""

    model: Many[PathOrName]
    """A timm name, torchvision/NAME, alexnet, cornet-s, a transformers hub id or folder, FILE.py:FUNCTION that
    returns a module, or from Python a module. Each is one observer."""
    label: Many[str] = ()
    """The observers' names, one for each model. By default the models' own."""
    weights: PathOrName = "pretrained"
    """`pretrained`, `random`, or a checkpoint file."""
    framing: Literal["auto", "standard", "native", "pad"] = "auto"
    """`auto` gives a square image the model's standard transform. Any other goes in whole: `native`, pixel for
    pixel, if its sides are 64 to 640 and the model allows it, else scaled down and padded."""
    crop: tuple[Pixel, Pixel, Pixel, Pixel] | None = None
    """Show only this part of each image: left, top, width, height."""
    size: int | None = Field(default=None, ge=1, le=4096)
    """The side of the model's input, in place of its own. A square image is resized to it, with no crop."""
    mean: Many[float] | None = None
    """Subtracted from pixel values of 0 to 1, in place of the model's own: one number or three."""
    std: Many[Annotated[float, Field(gt=0)]] | None = None
    """What they are then divided by."""
    device: str = "auto"
    """cuda, mps or cpu. `auto` takes the first of these that exists."""
    precision: Literal["fp32", "fp16", "bf16"] = "fp32"
    """Half precision changes the answers slightly, and is slower on hardware that lacks it."""

    @model_validator(mode="after")
    def _names_each_model(self) -> Self:
        if not self.model or (self.label and len(self.label) != len(self.model)):
            raise ValueError("give at least one `model`, and either no `label` or one for each")
        if len(self.model) > 1 and self.weights not in ("pretrained", "random"):
            raise ValueError("a checkpoint in `weights` fits one model; give each model a step of its own")
        if {len(values or "123") for values in (self.mean, self.std)} - {1, 3}:
            raise ValueError("`mean` and `std` take one number or three")
        return self

    def split(self) -> Sequence[Self]:
        return [self.replace(model=[model], label=self.label[i : i + 1]) for i, model in enumerate(self.model)]

    def source(self, model: Any) -> sources.Source:
        return sources.source_of(model, ModelObserver.architectures | self.architectures)

    def models(self) -> Iterator[tuple[str, Any]]:
        """Each model with its observer's name."""
        for i, model in enumerate(self.model):
            name = self.source(model).name + (" untrained" if self.weights == "random" else "")
            yield self.label[i] if self.label else name, model

    def preflight(self) -> None:
        super().preflight()
        list(self.models())
        if self.weights not in ("pretrained", "random"):
            sources.checkpoint(self.weights)

    def fingerprint(self) -> Any:
        return [
            *super().fingerprint(),
            *(sources.fingerprint(self.source(model), self.weights) for model in self.model),
        ]

    def downloads(self) -> list[str]:
        wanted = [self.source(model) for model in self.model if self.weights == "pretrained"]
        return [f"the weights of {s.name} ({s.library})" for s in wanted if sources.locate(s, fetch=False) is None]

    def build(self, model: Any, seed: int, weights: str | None = None) -> Model:
        from jastrow_observers.networks.loading import build

        built = build(self.source(model), weights or self.weights, seed)
        changes: dict[str, Any] = {"mode": self.framing, "crop": self.crop}
        changes |= {key: (values * 3)[:3] for key in ("mean", "std") if (values := getattr(self, key))}
        changes |= {"size": self.size, "crop_share": 1, "standard": None} if self.size else {}
        return replace(built, framing=replace(built.framing, **changes))

    def wrap(self, built: Model) -> TorchNetwork:
        from jastrow_observers.networks.wrapper import TorchNetwork

        return TorchNetwork(
            built.module,
            built.framing,
            layers=built.layers,
            device=self.device,
            precision=self.precision,
            tag=built.tag,
        )

    def finish(
        self, frames: list[pd.DataFrame], networks: Mapping[str, TorchNetwork], stimuli: xr.Dataset
    ) -> xr.Dataset:
        """Responses from observers' trials, with what each network was and how it was shown the images."""
        import pandas as pd

        size = stimuli["image"].shape[1:3]
        facts = {
            name: {"weights": net.tag, "framing": net.framing.describe(*size), "device": net.device.type}
            for name, net in networks.items()
        }
        return self.stamp(jastrow.combine(jastrow.responses(pd.concat(frames)), stimuli), networks=facts)

    def introduce(self, result: xr.Dataset) -> str:
        """For the methods: the weights, and how they were shown the images."""
        shown: dict[str, dict[str, None]] = {}
        for facts in jastrow.provenance(result).get("networks", {}).values():
            shown.setdefault(facts["framing"], {})[facts["weights"]] = None
        return " ".join(
            f"The images went to {', '.join(tags)} {framing}, in {self.precision}." for framing, tags in shown.items()
        )

    def answering(self) -> str:
        if self.choose == "best":
            return "The response was the likelier answer."
        return f"Responses were drawn with that probability, {self.repeats} for each image."
