"""The commands that this plugin adds."""

from pathlib import Path
from typing import Annotated

import typer

import jastrow
from jastrow import kit
from jastrow_observers.experiment.component import Experiment


def add_commands(app: typer.Typer) -> None:
    experiment = typer.Typer(
        help="Collect people's responses in a browser.", no_args_is_help=True, rich_markup_mode=None
    )
    experiment.command("build")(kit.command(Experiment, build))
    experiment.command()(serve)
    experiment.command()(status)
    app.add_typer(experiment, name="experiment")
    app.command()(labels)
    app.command()(weights)


def build(
    experiment: Experiment,
    out_: Annotated[Path, typer.Option("-o", "--output", help="The folder to make.")] = Path("experiment"),
) -> None:
    experiment.build(out_)
    print(f"Built {out_}. Try it with: jastrow experiment serve {out_}")


def serve(
    folder: Annotated[Path, typer.Argument(help="A folder from `experiment build`.")] = Path("experiment"),
    host: Annotated[
        str, typer.Option(help="The address to listen on. The default is this machine only.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
) -> None:
    """Run an experiment's web server, which stores each trial in FOLDER/trials.sqlite."""
    try:
        from jastrow_observers.experiment import server
    except ModuleNotFoundError as error:
        raise jastrow.JastrowError(
            f"Serving needs {error.name}. From the jastrow folder, run: pip install './plugins/observers[serve]'"
        ) from None
    server.serve(folder, host, port)


def status(
    folder: Annotated[Path, typer.Argument(help="A folder from `experiment build`.")] = Path("experiment"),
) -> None:
    """Show who has begun and who has finished. The server can keep running."""
    from jastrow_observers.experiment.status import describe

    print(describe(folder))


def labels(
    text: Annotated[str, typer.Argument(help="Part of a name, a WordNet id, or numbers such as 97-100.")],
) -> None:
    """Look up ImageNet-1k classes."""
    from jastrow_observers.models.categories import search

    print("\n".join(search(text)))


def weights(
    training: Annotated[Path, typer.Argument(help="A fine-tuned observer's file in a study's `training` folder.")],
    out: Annotated[Path, typer.Option("-o", "--output", help="The folder to write to.")],
) -> None:
    """Save fine-tuned networks as safetensors files."""
    table = jastrow.load(training)
    blobs = {
        variable.attrs["observer"]: variable for variable in table.data_vars.values() if "observer" in variable.attrs
    }
    if not blobs:
        raise jastrow.JastrowError(f"{training} holds no fine-tuned network. Give RESULTS/training/NAME.nc.")
    for slug, blob in zip(kit.slugs(blobs), blobs.values(), strict=True):
        with kit.atomic(out / f"{slug}.safetensors") as temporary:
            temporary.write_bytes(blob.values.tobytes())
        print(out / f"{slug}.safetensors")
