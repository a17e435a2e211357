"""Runs the manual's commands and code, page by page and in order."""

import re
import runpy
import shlex
import shutil

import pytest

from helpers import ROOT, cli

pytestmark = pytest.mark.slow
BLOCK = re.compile(r"^```(sh|python|toml|csv)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page.name for page in sorted((ROOT / "docs").glob("*.md")) if BLOCK.search(page.read_text("utf-8"))]


@pytest.mark.parametrize("page", PAGES)
def test_the_page_runs(page, tmp_path, monkeypatch):
    if page == "collecting.md" and not shutil.which("npm"):
        pytest.skip("needs npm")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall((ROOT / "docs" / page).read_text("utf-8")):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            for program, *arguments in map(shlex.split, code.replace("\\\n", " ").splitlines()):
                assert program == "jastrow"
                cli(*arguments)
        else:
            name, _, content = code.partition("\n")
            (tmp_path / name.removeprefix("# ")).write_text(content)


@pytest.mark.parametrize("script", ["reference.py", "api.py"])
def test_the_reference_is_up_to_date(script):
    reference = runpy.run_path(str(ROOT / "docs" / script))
    assert reference["PAGE"].read_text("utf-8") == reference["text"](), "Run `make docs`."
