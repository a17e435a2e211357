"""The `jastrow` command. Results go to stdout; progress and errors go to stderr."""

import logging
import os
import sys
import warnings
from typing import Any

from jastrow.base.errors import Notice, explain


def main() -> None:
    from jastrow.cli.app import build

    log = logging.getLogger("jastrow")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, Notice):
            print(f"Notice: {message}", file=sys.stderr)
        else:
            show_others(message, category, *place, **more)

    warnings.showwarning = show
    warnings.simplefilter("always", Notice)
    try:
        build()(prog_name="jastrow", windows_expand_args=False)
    except SystemExit as stop:
        if stop.code == 130:
            print("\nInterrupted. Finished work is kept: run the same command to go on.", file=sys.stderr)
        raise
    except Exception as error:
        if os.environ.get("JASTROW_DEBUG"):
            raise
        sys.exit(f"Error: {explain(error)}")
