"""Writes an experiment's folder: `public/` for the browser, the database, and an archive for JATOS."""

import html
import json
import math
import re
import shutil
import subprocess
import tempfile
import uuid
import zipfile
from pathlib import Path
from typing import Any

from PIL import Image

from jastrow import JastrowError, kit
from jastrow_observers.experiment import database
from jastrow_observers.experiment.options import Settings

PAGE = Path(__file__).with_name("page")
MOST_IMAGES = 5000
TEXTS = {
    "agree": "I agree",
    "next": "Continue",
    "loading": "Loading the pictures...",
    "load_failed": "Some pictures could not be loaded. Check your connection, and reload this page.",
    "card": (
        "Hold a bank card against the screen, its long side level. Move the slider until the box is as tall as the "
        "card, then sit "
        "{distance} cm away."
    ),
    "practice": "First, some practice.",
    "begin": "The practice is over. The real trials begin now.",
    "rest": "Take a rest. Continue when you are ready.",
    "catch": "To show that you are paying attention, answer: {answer}",
    "bar": "Next bar",
    "done": "Done",
    "saving": "Saving your answers. Please keep this page open...",
    "finish": "Finish",
    "refused": "Your answers cannot be saved, because the study has changed. Please tell the researcher.",
    "resume": "Someone has begun this study in this browser. If that was you, continue.",
    "afresh": "Start as a new participant",
}
INSTRUCTIONS = {
    "choice": "A picture will appear briefly. Then say what it showed, as quickly and accurately as you can: "
    "press {left_key} for {left} or {right_key} for {right}, or tap the word.",
    "adjustment": "Turn each black bar below the picture until it looks as tilted as the same bar in the picture. "
    "Choose a bar with the up and down arrows. {keys[0]} and {keys[1]} turn it counter-clockwise, by a large and a "
    "small step; "
    "{keys[2]} and {keys[3]} turn it clockwise, by a small and a large one. Press Enter when all bars match. You can "
    "also use the buttons.",
}


def build(experiment: Settings, folder: Path) -> None:
    unused = (folder / database.FILE).exists() and not database.count(folder / database.FILE)
    if any(folder.glob("*")) and not unused:
        raise JastrowError(f"{folder} holds collected trials or other files. Build into a new folder.")
    if experiment.stimuli.sizes["stimulus"] > MOST_IMAGES:
        raise JastrowError(f"A browser loads all images first, so the limit is {MOST_IMAGES:,}. Show fewer.")
    if strays := experiment.texts.keys() - TEXTS.keys():
        raise kit.unknown("text", min(strays), TEXTS)
    images = database.catalogue(experiment.stimuli)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".jastrow-", dir=folder.parent) as temporary:
        made, public = Path(temporary, "made"), Path(temporary, "made", "public")
        (public / "images").mkdir(parents=True)
        _install_jspsych(Path(temporary), public)
        # In the order of their names, so that not even their dates follow the design.
        for name, position in kit.progress(sorted(zip(images, range(len(images)), strict=True)), "images"):
            Image.fromarray(kit.read_images(experiment.stimuli, [position])[0]).save(public / "images" / f"{name}.png")
        for name in ("store.js", "screens.js", "task.js", "style.css"):
            shutil.copyfile(PAGE / name, public / name)
        settings = _settings(experiment, sorted(images))
        (public / "settings.json").write_text(json.dumps(settings), "utf-8")
        page = (PAGE / "index.html").read_text("utf-8").replace("TITLE", html.escape(experiment.title))
        (public / "index.html").write_text(page.replace("<!-- jatos -->\n", ""), "utf-8")
        database.create(made / database.FILE, images)
        _archive(
            public, page.replace("<!-- jatos -->", '<script src="jatos.js"></script>'), settings, made / "jatos.jzip"
        )
        folder.mkdir(exist_ok=True)
        shutil.rmtree(folder / "public", ignore_errors=True)
        for path in made.iterdir():
            path.replace(folder / path.name)


def _install_jspsych(scratch: Path, public: Path) -> None:
    if not (npm := shutil.which("npm")):
        raise JastrowError(
            "Building needs npm, to fetch jsPsych. Install Node.js from https://nodejs.org, then build again."
        )
    shutil.copyfile(PAGE / "package.json", scratch / "package.json")
    command = [npm, "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline", "--loglevel=error"]
    if (done := subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)).returncode:
        raise JastrowError(
            f"npm could not fetch jsPsych ({done.stderr.strip()[:200]}). Check the connection, then build again."
        )
    package = scratch / "node_modules" / "jspsych"
    script = (package / "dist" / "index.browser.min.js").read_text("utf-8")
    # Its last line points developer tools at a CDN.
    (public / "jspsych.js").write_text(re.sub(r"//# sourceMappingURL=.*", "", script), "utf-8")


def _settings(experiment: Settings, images: list[str]) -> dict[str, Any]:
    choice, (height, width) = experiment.task == "choice", experiment.stimuli["image"].shape[1:3]
    practice = (0 if choice else 30) if experiment.practice is None else experiment.practice
    span = experiment.degrees and 20 * experiment.distance * math.tan(math.radians(experiment.degrees / 2))
    return experiment.options() | {
        "id": str(uuid.uuid4()),
        "format": database.FORMAT,
        "images": images,
        "width": width,
        "height": height,
        "millimetres": span,
        "practice": practice,
        "blocks": min(experiment.blocks or (1 if choice else 4), len(images) * experiment.repeats),
        "keys": [key.lower() for key in experiment.keys or ("fj" if choice else "dfjk")],
        "instructions": experiment.instructions or INSTRUCTIONS[experiment.task],
        "texts": TEXTS | experiment.texts,
    }


def _archive(public: Path, page: str, settings: dict[str, Any], path: Path) -> None:
    """A JATOS study archive: a zip of the assets' folder and a .jas file that describes them."""
    assets = f"jastrow-{settings['id'][:8]}"
    component = {
        "uuid": str(uuid.uuid4()),
        "title": "task",
        "htmlFilePath": "index.html",
        "reloadable": True,
        "active": True,
    }
    batch = {
        "uuid": str(uuid.uuid4()),
        "title": "Default",
        "active": True,
        "allowedWorkerTypes": ["Jatos", "PersonalSingle", "GeneralSingle"],
    }
    study = {
        "uuid": settings["id"],
        "title": re.sub(r"[<>&]", " ", settings["title"]),
        "dirName": assets,
        "groupStudy": False,
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            f"{assets}.jas",
            json.dumps({"version": "3", "data": study | {"componentList": [component], "batchList": [batch]}}),
        )
        archive.writestr(f"{assets}/index.html", page)
        for file in sorted(public.rglob("*.*")):
            if file.name != "index.html":
                archive.write(file, f"{assets}/{file.relative_to(public).as_posix()}")
