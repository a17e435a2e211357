"""The root package points at local folders, so an archive of it would install nowhere else."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Refuse(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        raise SystemExit("jastrow-all is only an installer. Run `make dist` to build the five distributions.")
