"""The figure that every stimulus has unless it reports something else."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image

from jastrow.data.images import read_images
from jastrow.interfaces.blocks import FigureBlock

PAGE_WIDTH, MOST_PIXELS = 8, 600


def sample(stimuli: xr.Dataset) -> FigureBlock:
    count, height, width = stimuli["image"].shape[:3]
    columns = 2 if width > 2 * height else 6
    places = np.unique(np.linspace(0, count - 1, 2 * columns).round().astype(int))
    side, rows = PAGE_WIDTH / columns, -(-len(places) // columns)
    columns = min(columns, len(places))
    figure = Figure((side * columns, (side * min(2, height / width) + 0.25) * rows), layout="constrained")
    for number, place in enumerate(places, 1):
        image = Image.fromarray(read_images(stimuli, [place])[0])
        image.thumbnail((MOST_PIXELS, MOST_PIXELS), Image.Resampling.LANCZOS)
        ax = figure.add_subplot(rows, columns, number)
        ax.imshow(image)
        ax.set_title(stimuli["stimulus"].values[place], fontsize=7)
        ax.set_axis_off()
    caption = f"{len(places)} of the {count:,} stimuli, each {width} x {height} pixels, under their ids."
    if count == 1:
        caption = f"The one stimulus, {width} x {height} pixels, under its id."
    return FigureBlock("stimuli", figure, caption)
