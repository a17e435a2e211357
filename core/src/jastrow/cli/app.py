"""The command line's own commands, and the assembly of those that plugins bring."""

import shutil
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from jastrow.base.errors import JastrowError
from jastrow.cli import steps
from jastrow.interfaces.component import Component
from jastrow.kit.flags import command
from jastrow.plugins import registry

GROUPS: dict[str, tuple[Callable[..., None], str]] = {
    "stimulus": (steps.stimuli, "Make stimuli."),
    "observer": (steps.observe, "Get responses from people's files or from networks."),
    "fitter": (steps.fit, "Fit curves or compute statistics from responses."),
    "probe": (steps.probe, "Look inside a network."),
}


def _typer(**settings: Any) -> typer.Typer:
    # Rich markup would swallow units such as "[a.u.]" in help.
    return typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True, **settings)


def build() -> typer.Typer:
    app = _typer(help="One psychophysics experiment, on people and on neural networks.", add_completion=False)
    for function in (run, clean, init, plugins, export, new_plugin):
        app.command()(function)
    for kind, (action, summary) in GROUPS.items():
        names = registry.components(kind)
        group = _typer(help=f"{summary[:-1]}: {', '.join(names) or 'none is installed'}.", cls=_group(kind))
        app.add_typer(group, name=action.__name__)
    for plugin in registry.plugins():
        if not plugin.error:
            trial = _typer()
            try:
                plugin.manager.hook.jastrow_commands(app=trial)
                typer.main.get_group(trial)
                app.add_typer(trial)
            except Exception as error:
                plugin.error = f"its commands: {type(error).__name__}: {error}"
    return app


def _group(kind: str) -> type[typer.core.TyperGroup]:
    class Components(typer.core.TyperGroup):
        """Builds each component's command only when asked for, so that none can break another's."""

        def list_commands(self, ctx: Any) -> list[str]:
            return list(registry.components(kind))

        def get_command(self, ctx: Any, cmd_name: str) -> Any:
            single = _typer(add_completion=False)
            single.command(cmd_name)(command(registry.find(kind, cmd_name), GROUPS[kind][0]))
            return typer.main.get_command(single)

    return Components


def run(
    study: Annotated[str, typer.Argument(help="A study file, or a built-in name from `jastrow plugins`.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The results folder. [default: results/NAME]")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="STEP.OPTION=VALUE", help="Change an option for this run.")
    ] = None,
    redo: Annotated[list[str] | None, typer.Option(metavar="STEP", help="Repeat a step though it is cached.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the steps, the cache and the downloads.")] = False,
    workers: Annotated[int, typer.Option(min=1, help="Worker processes, each with its own GPU if any.")] = 1,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
) -> None:
    """Run a study, from stimuli to report."""
    from jastrow import api

    settings = dict(map(_setting, changes or []))
    if dry_run:
        print("\n".join(api.dry_run(study, out, settings, redo or [])))
    else:
        print(api.run(study, out, changes=settings, redo=redo or [], workers=workers, scheduler=scheduler).report)


def clean(
    folder: Annotated[Path, typer.Argument(help="A results folder.")],
    costly: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also drop this step's unused images or training.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Drop from a results folder what its study no longer uses."""
    from jastrow.engine import cleaning

    print("\n".join(cleaning.clean(folder, costly or [], dry_run)))


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or "." not in key:
        raise JastrowError(f"Write --set STEP.OPTION=VALUE, not {text!r}.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        if value.lstrip().startswith(("[", "{")):
            raise JastrowError(f'In --set {text}, put each text in quotes, as in ["a", "b"].') from None
        return key.strip(), value


def init(
    study: Annotated[str, typer.Argument(help="The file to write, or a built-in study to copy.")] = "study.toml",
) -> None:
    """Write a commented study file to start from."""
    source = registry.studies().get(study, Path(__file__).parents[1] / "templates" / "study.toml")
    path = Path(study if study.lower().endswith(".toml") else f"{study}.toml")
    if path.exists():
        raise JastrowError(f"{path} exists already. Give another name, or move it away.")
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, path)
    print(f"Wrote {path}. Edit it, then: jastrow run {path}")


def summary_of(cls: type[Component]) -> str:
    return (cls.__doc__ or "").strip().partition("\n")[0]


def plugins() -> None:
    """List what is installed, and what failed to load."""
    for plugin in registry.plugins():
        print(f"{plugin.distribution} {plugin.version}" + (f"  FAILED to load: {plugin.error}" if plugin.error else ""))
        for cls in plugin.components:
            print(f"  {cls.kind:9}{cls.name:19}{summary_of(cls)}")
        for name, path in plugin.studies.items():
            print(f"  {'study':9}{name:19}{tomllib.loads(path.read_text('utf-8')).get('title', '')}")
    if not registry.plugins():
        print("No plugins are installed. From the jastrow folder, run: pip install .")


def export(
    dataset: Annotated[Path, typer.Argument(help="A .nc file.")],
    out: Annotated[Path, typer.Option("-o", "--output", help="A .csv file or, for stimuli, a new folder.")],
) -> None:
    """Save responses or a table as tidy CSV, or stimuli as PNG files."""
    from jastrow.data import exporting

    exporting.export(dataset, out)
    print(out)


def new_plugin(
    name: Annotated[str, typer.Argument(help="The component's name, such as my-observer.")],
    kind: Annotated[str, typer.Option(metavar="|".join(GROUPS), help="What it is.")] = "observer",
) -> None:
    """Write a small installable plugin, with a passing test."""
    from jastrow.cli.scaffold import scaffold

    folder = scaffold(name, kind, Path())
    print(f"Wrote {folder}. Next:\n  pip install -e ./{folder} pytest\n  pytest {folder}")
