"""The `jastrow` command. Results go to stdout; progress and errors go to stderr."""

import logging
import os
import sys

from jastrow.errors import explain


def main() -> None:
    from jastrow.cli.app import build

    log = logging.getLogger("jastrow")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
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
