"""Training, and studies that use one network several times."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import jastrow
from jastrow import kit
from jastrow_observers import Finetuned
from jastrow_stimuli import Skye
from networks import resnet18
from timing import apart, race

MODEL = "resnet18.a1_in1k"


def plain_training(root: Path, device: Any) -> Callable[[], float]:
    """One epoch and its validation, as in PyTorch's tutorials."""
    import timm
    import torch
    from torchvision import datasets, transforms

    scaled = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.5] * 3)])
    train, validation = (
        torch.utils.data.DataLoader(datasets.ImageFolder(root / part, scaled), 32, shuffle=part == "train")
        for part in ("train", "validation")
    )

    def run() -> float:
        model = timm.create_model(MODEL, pretrained=True, num_classes=2, drop_rate=0.5).to(device).train()
        adam = torch.optim.Adam(model.parameters(), 1e-3, weight_decay=1e-3)
        for images, labels in train:
            adam.zero_grad()
            torch.nn.functional.cross_entropy(model(images.to(device)), labels.to(device)).backward()
            adam.step()
        model.eval()
        with torch.no_grad():
            right = [model(images.to(device)).argmax(1).cpu() == labels for images, labels in validation]
        torch.save([model.state_dict(), adam.state_dict()], root / "checkpoint.pt")
        return float(torch.cat(right).float().mean())

    return run


def finetuned(scale: int, folder: Path) -> str:
    """Both load the model, train in float32, validate and save a checkpoint."""
    import torch

    stimuli = jastrow.make(Skye(series="training", per_level=32 * scale, test=0), folder / "s.nc")
    for position, (name, row) in enumerate(jastrow.factors(stimuli).iterrows()):
        (place := folder / row["split"] / str(row["label"])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(kit.read_images(stimuli, [position])[0]).save(place / f"{name}.png")
    observer = Finetuned(model=MODEL, training=stimuli, target="label", epochs=1, mixed_precision=False)
    with apart(plain_training, folder, kit.torch_device(torch, "auto")) as plain:
        (ours, theirs), _ = race(lambda: observer.train(stimuli, "label"), plain, rounds=2 if scale == 1 else 1)
    return f"an epoch of {256 * scale} gratings in {ours:.1f} s, {theirs / ours:.2f} times as fast as a plain loop"


def store(scale: int, folder: Path) -> str:
    """A read-out and an RDM of the same images, and then the same with another target and metric."""
    reading = {"use": "readout", "model": MODEL, "training": "s", "target": "tilt", "layer": "all", "pooling": "2x1"}
    study = {
        "stimuli": {"s": Skye(series="training", per_level=12 * scale, test=0)},
        "observers": {"net": reading},
        "probes": {"rdm": {"use": "rdm", "only": "*:layer4 2x1"}},
    }
    changes = {"net.target": "label", "rdm.metric": "correlation"}
    times, rdms = {}, {}
    # Otherwise the first side would pay for loading torch and numba.
    resnet18()
    for gigabytes in ("2", "0"):
        os.environ["JASTROW_STORE_GB"] = gigabytes
        runs = [
            lambda own=own, out=folder / gigabytes: jastrow.run(study, out, changes=own)["rdm"]["rdm"].values
            for own in ({}, changes)
        ]
        times[gigabytes], rdms[gigabytes] = race(*runs)
    first, second = np.divide(times["0"], times["2"])
    return (
        f"{96 * scale} gratings in {times['2'][0]:.1f} s, {first:.1f} times as fast as without the store, and "
        f"{second:.1f} times after the change; RDMs within {abs(np.subtract(*rdms.values())).max():.0e}"
    )
