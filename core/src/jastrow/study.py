"""Reads a study and checks all of it, before any work starts."""

import graphlib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jastrow import limits, registry
from jastrow.component import Component, Observer, option_key
from jastrow.errors import JastrowError, explain, unknown
from jastrow.files import NoFiles
from jastrow.options import Ref, listed

SECTIONS = {"stimuli": "stimulus", "observers": "observer", "fits": "fitter", "probes": "probe"}
SOURCES = {"stimuli": ["stimuli"], "responses": ["observers"], "fits": ["fits"], "table": ["fits", "probes", "stimuli"]}
WIRING = {"stimuli": [], "observers": ["stimuli"], "fits": ["observers"], "probes": ["stimuli", "observers"]}
SETTINGS = ("title", "description", "lead", "strike")


@dataclass
class Step:
    id: str
    """`section.name`."""
    component: Any
    title: str = ""
    optional: bool = False
    stimuli: list[Ref] = field(default_factory=list)
    observers: list[Ref] = field(default_factory=list)
    skipped: str = ""

    @property
    def section(self) -> str:
        return self.id.partition(".")[0]

    @property
    def name(self) -> str:
        return self.id.partition(".")[2]

    def inputs(self) -> dict[str, Ref]:
        values = {key: getattr(self.component, key) for key in self.component.input_kinds()}
        return {key: value for key, value in values.items() if isinstance(value, Ref)}

    def needs(self) -> list[str]:
        return [ref.name for ref in (*self.stimuli, *self.observers, *self.inputs().values()) if ref.path is None]


@dataclass
class Study:
    name: str
    base: Path
    """The folder that its paths are relative to."""
    steps: dict[str, Step]
    """In dependency order."""
    title: str
    description: str
    lead: list[str]
    strike: dict[str, list[Any]]


def read(source: str | Path | Mapping[str, Any], changes: Mapping[str, Any] | None = None) -> Study:
    """A study from a file, a built-in name or a mapping. `changes` sets `section.step.option` keys."""
    name, base = "study", Path.cwd()
    if not isinstance(source, Mapping):
        path, name = Path(source), Path(source).stem
        if path.is_file():
            base = path.resolve().parent
        elif str(source) in registry.studies():
            path = registry.studies()[str(source)]
        else:
            raise unknown("study file or built-in study", source, registry.studies(), registry.missing_part("fitter"))
        source = _toml(path)
    content = _lower(source, "The study")
    for key in content.keys() - {*SECTIONS, *SETTINGS}:
        raise unknown("section or setting", key, [*SECTIONS, *SETTINGS])
    tables = _tables(content)
    for key, value in (changes or {}).items():
        step, _, option = key.rpartition(".")
        is_full = step.partition(".")[0] in SECTIONS and "." in step
        tables.setdefault(step if is_full else resolve(step, list(tables)), {})[option_key(option)] = value
    ordered = sorted(tables, key=lambda step: list(SECTIONS).index(step.partition(".")[0]))
    return _build(name, base, content, {step: tables[step] for step in ordered})


def _toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > limits.STUDY_BYTES:
        raise JastrowError(f"{path} is over 1 MB, so it is not a study file. `jastrow init` writes one.")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise JastrowError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise JastrowError(
            f'{path} is not valid TOML: {error}. Use plain spaces, put text in straight "quotes", write paths with /, '
            "decimals with a point, and true or false in lower case."
        ) from None


def _lower(table: Mapping[str, Any], what: str) -> dict[str, Any]:
    lowered = {option_key(key): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise JastrowError(f"{what} has one key twice, in different letter case. Keep one.")
    return lowered


def _tables(content: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    tables = {}
    for section in SECTIONS:
        steps = content.get(section, {})
        if not isinstance(steps, Mapping) or not all(isinstance(s, Mapping | Component) for s in steps.values()):
            raise JastrowError(f"Each step needs a name and a table of its own: write [{section}.NAME].")
        for name, step in steps.items():
            table = _lower(step, f"[{section}.{name}]") if isinstance(step, Mapping) else {"use": step}
            if isinstance(use := table.get("use"), Component):
                table = {key: getattr(use, key) for key in use.model_fields_set} | table | {"use": type(use)}
            tables[f"{section}.{name}"] = table
    return tables


def resolve(name: str, steps: list[str]) -> str:
    """The one step among `steps` that `name` or `section.name` means."""
    found = [step for step in steps if name in (step, step.partition(".")[2])]
    found = found or [step for step in steps if name.casefold() in (step.casefold(), step.partition(".")[2].casefold())]
    if len(found) > 1:
        raise JastrowError(f"{name!r} could be several steps. Write {' or '.join(found)}.")
    if not found:
        raise unknown("suitable step", name, (step.partition(".")[2] for step in steps))
    return found[0]


def _build(name: str, base: Path, content: Mapping[str, Any], tables: dict[str, dict[str, Any]]) -> Study:
    if not tables:
        raise JastrowError("The study has no steps. `jastrow init` writes one to start from.")
    steps: dict[str, Step] = {}
    for key in tables:
        try:
            steps[key] = _step(key, tables, steps, base)
            if steps[key].section == "probes" and not content.get("strike"):
                _check_count(steps[key], steps)
        except (ValueError, OSError) as error:
            raise JastrowError(f"[{key}] {explain(error)}") from None
    order: list[str] = []
    try:
        graphlib.TopologicalSorter({key: step.needs() for key, step in steps.items()}).prepare()
    except graphlib.CycleError as error:
        raise JastrowError(f"These steps need each other: {' -> '.join(error.args[1])}. Name their inputs.") from None
    while len(order) < len(steps):
        order.append(next(k for k, step in steps.items() if k not in order and set(step.needs()) <= set(order)))
    if not isinstance(strike := content.get("strike", {}), Mapping):
        raise JastrowError("`strike` must be a table of factors and values, such as strike = { seed = [3] }.")
    return Study(
        name,
        base,
        {key: steps[key] for key in order},
        str(content.get("title", name)),
        str(content.get("description", "")),
        [resolve(str(lead), list(steps)) for lead in listed(content.get("lead", []))],
        {factor: listed(values) for factor, values in strike.items()},
    )


def _step(key: str, tables: dict[str, dict[str, Any]], earlier: dict[str, Step], base: Path) -> Step:
    section, table = key.partition(".")[0], dict(tables[key])
    if (use := table.pop("use", None)) is None:
        raise JastrowError(f"Say what to run with `use`: one of {', '.join(registry.components(SECTIONS[section]))}.")
    cls = use if isinstance(use, type) else registry.find(SECTIONS[section], str(use))
    if getattr(cls, "kind", None) != SECTIONS[section]:
        raise JastrowError(f"{cls.__name__} is not a {SECTIONS[section]}. Move it to its own section.")
    assert issubclass(cls, Component)

    def candidates(kind: str) -> list[str]:
        return [other for other in tables if other != key and other.partition(".")[0] in SOURCES[kind]]

    def refer(value: Any, kind: str) -> Any:
        if not isinstance(value, str | Path):
            return value
        if str(value).lower().endswith(".nc"):
            if not (base / value).is_file():
                raise NoFiles(f"There is no file {base / value}. Check the path, or make the file first.")
            return Ref(Path(value).stem, base / value)
        return Ref(resolve(str(value), candidates(kind)))

    def only(option: str, choices: list[str]) -> Ref:
        if len(choices) != 1:
            names = ", ".join(choice.partition(".")[2] for choice in choices) or "the study has none yet"
            raise JastrowError(f'Say which step it takes with `{option} = "NAME"`: {names}.')
        return Ref(choices[0])

    step = Step(key, None, "" if "title" in cls.model_fields else str(table.pop("title", "")))
    step.optional = table.pop("optional", False)
    if not isinstance(step.optional, bool):
        raise JastrowError("`optional` must be true or false, without quotes.")
    wires = {wire: listed(table.pop(wire)) for wire in WIRING[section] if wire in table}
    for option, kind in cls.input_kinds().items():
        if option in table:
            table[option] = refer(table[option], kind)
        elif cls.model_fields[option].is_required():
            table[option] = only(option, candidates(kind))
    step.component = cls.model_validate(table, context={"base": base})

    step.stimuli = [refer(value, "stimuli") for value in wires.get("stimuli", [])]
    step.observers = [refer(value, "responses") for value in wires.get("observers", [])]
    if not all(isinstance(ref, Ref) for ref in step.stimuli + step.observers):
        raise JastrowError("`stimuli` and `observers` take the names of steps or of .nc files.")
    if "observers" in WIRING[section]:
        usable = [c for c in candidates("responses") if section == "fits" or earlier[c].component.has_networks()]
        step.observers = step.observers or [Ref(other) for other in usable]
        is_lacking = not step.observers and getattr(cls, "needs_responses", True)
        if is_lacking or (section == "probes" and any(ref.name not in usable for ref in step.observers)):
            raise JastrowError(f"It needs an observers step{' with a network' if section == 'probes' else ''}.")
    if "stimuli" in WIRING[section] and "stimuli" not in wires:
        taken = {ref.name for ref in step.inputs().values()}
        taught = {f"stimuli.{name}" for other in tables.values() if isinstance(name := other.get("training"), str)}
        seen = {ref.name for observer in step.observers for ref in earlier[observer.name].stimuli if not ref.path}
        choices = (
            sorted(seen - taken)
            or [c for c in candidates("stimuli") if c not in taken | taught]
            or candidates("stimuli")
        )
        step.stimuli = [only("stimuli", choices)] if choices or _needs_stimuli(step.component) else []
    if section == "probes" and len(step.stimuli) != 1:
        raise JastrowError("A probe takes one stimuli step.")
    try:
        step.component.preflight()
    except NoFiles as error:
        if not step.optional:
            raise
        step.skipped = f"It is optional, and its files are not there yet. {str(error).replace(f'{base}/', '')}"
    return step


def _check_count(probe: Step, steps: dict[str, Step]) -> None:
    """Where the design waits for no other step, a probe's limit need not wait for the observers."""
    most, source = probe.component.most_stimuli, steps.get(probe.stimuli[0].name)
    if most and source and not (source.skipped or source.inputs()) and (count := len(source.component.design())) > most:
        raise JastrowError(f"It takes at most {most:,} stimuli, and {source.name} has {count:,}. Give it fewer.")


def _needs_stimuli(component: Component) -> bool:
    return not isinstance(component, Observer) or component.needs_stimuli
