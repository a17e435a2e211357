"""A network in numpy whose layers are unrelated, and people who are built from one of them."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

import jastrow

LAYERS, FEATURES = ("first", "second", "third"), 12


class Layered:
    """An image is its number, in one pixel. With `item_sd`, an item's images share part of their features."""

    layers, focus = LAYERS, "third"

    def __init__(self, seed, items, item_sd=0.0):
        random = np.random.default_rng(seed)
        own, shared = random.normal(size=(2, len(LAYERS), len(items), FEATURES))
        self.values = dict(zip(LAYERS, own + item_sd * shared[:, items], strict=True))
        self.seed, self.items, self.item_sd = seed, items, item_sd

    def activations(self, images, layers, grid=None):
        return {layer: self.values[layer][images[:, 0, 0, 0], :, None, None] for layer in layers}

    def untrained(self, seed):
        return Layered([*np.ravel(self.seed), seed + 1], self.items, self.item_sd)

    def prepare(self, images):
        return images

    def answers(self, images):
        raise NotImplementedError

    gradients = answers


def study(seed, items=20, levels=5, people=12, signal=2.0, item_sd=0.0, seen=1.0):
    """Stimuli, a network, and the choices of people who read its second layer with the weight `signal`."""
    random, count = np.random.default_rng([seed, 99]), items * levels
    item, level = np.arange(items).repeat(levels), np.tile(np.arange(levels), items)
    pixels = random.integers(0, 256, (count, 4, 4, 3), np.uint8)
    pixels[:, 0, 0, 0] = range(count)
    pixels[:, 0, 0, 1:] = 0
    design = pd.DataFrame({"stimulus": [f"i{i:03}" for i in range(count)], "item": item, "level": level})
    coords = {name: ("stimulus", np.asarray(column)) for name, column in design.items()}
    stimuli = xr.Dataset({"image": (("stimulus", "y", "x", "channel"), pixels)}, coords)
    network = Layered([seed, 1000], item, item_sd)
    evidence = signal * network.values["second"][:, :4].mean(1) * 2 + random.normal(0, 1, count)
    evidence += random.normal(0, item_sd, items)[item]
    answers = random.random((people, count)) < special.expit(evidence + random.normal(0, 0.3, (people, 1)))
    trials = pd.concat(design.assign(observer=f"p{i}", human=True, response=own) for i, own in enumerate(answers))
    return stimuli, network, jastrow.responses(trials[random.random(len(trials)) < seen])


def probed(probe, stimuli, network):
    return probe.compare(probe.examine("net", network, stimuli).expand_dims(observer=["net"]))
