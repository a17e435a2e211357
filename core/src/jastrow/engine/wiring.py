"""From a step's table to its component, and to the steps that it takes. Those need naming only given a choice."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jastrow.base.errors import JastrowError
from jastrow.base.files import NoFiles
from jastrow.engine.kinds import KINDS
from jastrow.engine.study import Step, resolve
from jastrow.interfaces.component import Component
from jastrow.interfaces.options import Ref, listed
from jastrow.plugins import registry


@dataclass
class Wiring:
    key: str
    tables: dict[str, dict[str, Any]]
    """Those of all steps."""
    earlier: dict[str, Step]
    base: Path

    def step(self) -> Step:
        step, table = Step(self.key, None), dict(self.tables[self.key])
        kind = KINDS[step.section]
        cls = _class_of(table.pop("use", None), kind.component)
        step.title = "" if "title" in cls.model_fields else str(table.pop("title", ""))
        step.is_optional = table.pop("optional", False)
        if not isinstance(step.is_optional, bool):
            raise JastrowError("`optional` must be true or false, without quotes.")
        observers = table.pop("observers", []) if "observers" in kind.takes else []
        stimuli = table.pop("stimuli", None) if "stimuli" in kind.takes else []
        step.component = cls.model_validate(table | self._inputs(cls, table), context={"base": self.base})
        if "observers" in kind.takes:
            step.observers = self._observers(step, observers)
        step.stimuli = self._usual_stimuli(step) if stimuli is None else self._refs(stimuli, "stimuli")
        if step.section == "probes" and len(step.stimuli) != 1:
            raise JastrowError("A probe takes one stimuli step.")
        try:
            step.component.preflight()
        except NoFiles as error:
            if not step.is_optional:
                raise
            step.skipped = f"It is optional, and its files are not there yet. {str(error).replace(f'{self.base}/', '')}"
        return step

    def _candidates(self, kind: str) -> list[str]:
        return [other for other in self.tables if other != self.key and kind in KINDS[other.partition(".")[0]].gives]

    def _refer(self, value: Any, kind: str) -> Any:
        if not isinstance(value, str | Path):
            return value
        if not str(value).lower().endswith(".nc"):
            return Ref(resolve(str(value), self._candidates(kind)))
        if not (self.base / value).is_file():
            raise NoFiles(f"There is no file {self.base / value}. Check the path, or make the file first.")
        return Ref(Path(value).stem, self.base / value)

    def _refs(self, values: Any, kind: str) -> list[Ref]:
        refs = [self._refer(value, kind) for value in listed(values)]
        if not all(isinstance(ref, Ref) for ref in refs):
            raise JastrowError("`stimuli` and `observers` take the names of steps or of .nc files.")
        return refs

    def _inputs(self, cls: type[Component], table: dict[str, Any]) -> dict[str, Any]:
        inputs = {}
        for option, kind in cls.input_kinds().items():
            if option in table:
                inputs[option] = self._refer(table[option], kind)
            elif cls.model_fields[option].is_required():
                inputs[option] = _only(option, self._candidates(kind))
        return inputs

    def _observers(self, step: Step, named: Any) -> list[Ref]:
        is_probe = step.section == "probes"
        usable = [
            name
            for name in self._candidates("responses")
            if not is_probe or self.earlier[name].component.has_networks()
        ]
        refs = self._refs(named, "responses") or [Ref(name) for name in usable]
        if is_probe and not (refs and all(ref.name in usable for ref in refs)):
            raise JastrowError("It needs an observers step with a network.")
        if not refs and step.component.needs_responses:
            raise JastrowError("It needs an observers step.")
        return refs

    def _usual_stimuli(self, step: Step) -> list[Ref]:
        """Those that its observers saw, or else the only ones that serve no other purpose."""
        own_inputs = {ref.name for ref in step.inputs().values()}
        trainings = [table.get("training") for table in self.tables.values()]
        taught = {f"stimuli.{name}" for name in trainings if isinstance(name, str)}
        seen = {ref.name for observer in step.observers for ref in self.earlier[observer.name].stimuli if not ref.path}
        every = self._candidates("stimuli")
        choices = sorted(seen - own_inputs) or [name for name in every if name not in own_inputs | taught] or every
        return [_only("stimuli", choices)] if choices or getattr(step.component, "needs_stimuli", True) else []


def _class_of(use: Any, kind: str) -> type[Component]:
    if use is None:
        raise JastrowError(f"Say what to run with `use`: one of {', '.join(registry.components(kind))}.")
    cls = use if isinstance(use, type) else registry.find(kind, str(use))
    if not issubclass(cls, Component) or cls.kind != kind:
        raise JastrowError(f"{cls.__name__} is not a {kind}. Move it to its own section.")
    return cls


def _only(option: str, choices: list[str]) -> Ref:
    if len(choices) != 1:
        names = ", ".join(choice.partition(".")[2] for choice in choices) or "the study has none yet"
        raise JastrowError(f'Say which step it takes with `{option} = "NAME"`: {names}.')
    return Ref(choices[0])
