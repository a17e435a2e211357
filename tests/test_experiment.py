"""The browser tasks in real Chromium, and their server on loopback."""

import json
import secrets
import sqlite3
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import numpy as np
import pytest
from scipy.special import expit

import jastrow
from browsing import NEEDS_BROWSER, Server, chromium, hurry, open_page, screen
from helpers import cli, environment
from jastrow import JastrowError, kit
from jastrow_observers import Experiment, Human
from jastrow_observers.experiment.database import catalogue
from jastrow_stimuli import Skye
from toys import Greys

pytestmark = NEEDS_BROWSER
DEVICES = ("desktop", "phone")
CHOICES = ("<script>duck</script>", "=rabbit")
QUICK = {"duration": 50, "gap": 0}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def choose(page, device, word):
    side = [text.startswith(word) for text in page.locator(".choices button").all_text_contents()].index(True)
    if device == "phone":
        box = page.locator(".choices button").nth(side).bounding_box()
        page.touchscreen.tap(box["x"] + 20, box["y"] + 20)
    else:
        page.keyboard.press("fj"[side])


def do_choices(page, device, images, shots, interrupt=lambda trial: None):
    """Answer 1 on a share of each level's trials that follows a curve with PSE 0.4 and beta 8."""
    shown = dict.fromkeys((row["alpha"] for row in images.values()), 0)
    while (kind := screen(page)) != "end":
        page.screenshot(path=shots / f"{device}-{kind}{sum(shown.values())}.png") if sum(shown.values()) < 1 else None
        if kind == "next":
            for field in page.locator("label input").all():
                field.fill("=41")
            if "Take a rest" in page.inner_text("body"):
                page.reload()
            page.click("#next")
        elif page.locator("p").count():
            choose(page, device, page.text_content("p").rpartition(": ")[2])
        else:
            alpha = images[page.evaluate("seen")]["alpha"]
            choose(page, device, CHOICES[int((shown[alpha] + 0.5) / 12 < expit(8 * (alpha - 0.4)))])
            shown[alpha] += 1
            interrupt(sum(shown.values()))


def test_a_two_choice_curve_is_recovered(tmp_path, browser):
    stimuli = jastrow.make(Greys(seeds=6, side=200), tmp_path / "s.nc")
    options = {
        "repeats": 2,
        "blocks": 2,
        "catch_trials": 2,
        "fixation": 20,
        "mask": 20,
        "questions": {"age": "<b>Age?</b>"},
    }
    Experiment(stimuli=stimuli, choices=CHOICES, completion="https://example.org/done", **QUICK, **options).build(
        tmp_path / "e"
    )
    hurry(tmp_path / "e" / "public")
    public = [path for path in (tmp_path / "e" / "public").rglob("*.*") if path.name != "jspsych.js"]
    assert not any(word in path.name.encode() + path.read_bytes() for path in public for word in (b"alpha", b"a0-s0"))
    with Server(tmp_path / "e") as server:
        for device in DEVICES:
            page = open_page(browser, device, f"{server.url}?participant={device}")

            def interrupt(trial, page=page):
                if trial in (10, 15):
                    page.context.set_offline(trial == 10)

            do_choices(page, device, catalogue(stimuli), tmp_path, interrupt)
            assert page.get_attribute("a", "href") == "https://example.org/done" and not page.errors
            assert all(url.removeprefix("blob:").startswith(server.url) for url in page.requests)
    study = {
        "observers": {
            "people": {"use": "human", "files": tmp_path / "e" / "trials.sqlite", "stimuli": tmp_path / "s.nc"}
        }
    }
    results = jastrow.run(study | {"fits": {"f": {"use": "logistic", "x": "alpha"}}}, tmp_path / "out")
    trials = jastrow.trials(results["people"])
    assert (
        (trials.groupby(["observer", "stimulus"]).size() == 2).all()
        and len(trials) == 120
        and (trials["excluded"] == "").all()
    )
    assert trials["shown"].median() == pytest.approx(0.05, abs=0.017) and "age" not in trials
    assert list(results["f"]["pse"]) == pytest.approx([0.4, 0.4], abs=0.02) and list(
        results["f"]["beta"]
    ) == pytest.approx([8, 8], rel=0.25)
    with closing(sqlite3.connect(tmp_path / "e" / "trials.sqlite")) as stored:
        assert {
            json.loads(row).get("swapped")
            for (row,) in stored.execute("SELECT record FROM records WHERE kind = 'trial'")
        } == {True, False}
    assert b"127.0.0.1" not in (tmp_path / "e" / "trials.sqlite").read_bytes()
    with pytest.raises(JastrowError, match="holds collected trials"):
        Experiment(stimuli=stimuli, choices=CHOICES).build(tmp_path / "e")


def test_adjustments_are_recovered(tmp_path, browser):
    stimuli = jastrow.make(Skye(hue=0, width=[6, 9], bars=4), tmp_path / "s.nc")
    Experiment(
        stimuli=stimuli,
        task="adjustment",
        practice=1,
        blocks=2,
        gap=0,
    ).build(tmp_path / "e")
    hurry(tmp_path / "e" / "public")
    images = catalogue(stimuli)
    with Server(tmp_path / "e") as server:
        for device in DEVICES:
            page, count = open_page(browser, device, f"{server.url}?participant={device}"), 0
            while (kind := screen(page)) != "end":
                row = images[page.evaluate("seen")] if kind == "done" else None
                for bar in range(4 if row else 0):
                    # 0.6 degree for narrow diamonds and 0.1 for wide ones, the way people see it.
                    turns = (
                        [0, 1][row["width"] == 9 :]
                        if row["direction"] * (-1) ** bar > 0
                        else [3, 2][row["width"] == 9 :]
                    )
                    for turn in turns:
                        page.locator(".turn").nth(turn).tap() if device == "phone" else page.keyboard.press(
                            "dfjk"[turn]
                        )
                    page.tap("#bar") if device == "phone" else page.keyboard.press("ArrowDown")
                if (count := count + 1) <= 5:
                    page.screenshot(path=tmp_path / f"{device}-{count}.png")
                if row:
                    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
                    assert np.sign(page.evaluate("-document.querySelector('rect').getCTM().b")) == row["direction"]
                page.click(f"#{kind}")
            assert not page.errors
    study = {"observers": {"people": {"use": "human", "files": tmp_path / "e" / "trials.sqlite"}}}
    strength = jastrow.run(study | {"fits": {"f": {"use": "strength", "by": "width"}}}, tmp_path / "out")["f"]
    assert list(strength["signed"]) == pytest.approx([0.6, 0.6, 0.1, 0.1]) and list(strength["label"]) == [1, 1, 0, 0]


def test_the_jatos_archive_runs_against_a_stand_in(tmp_path, browser):
    stimuli = jastrow.make(Greys(seeds=1))
    Experiment(stimuli=stimuli, choices=CHOICES, id_parameter="PROLIFIC_PID", **QUICK).build(tmp_path / "e")
    with zipfile.ZipFile(tmp_path / "e" / "jatos.jzip") as archive:
        archive.extractall(tmp_path / "e" / "public" / "jatos")
    assets = json.loads(next((tmp_path / "e" / "public" / "jatos").glob("*.jas")).read_text())["data"]["dirName"]
    hurry(tmp_path / "e" / "public" / "jatos" / assets)
    (tmp_path / "e" / "public" / "jatos" / assets / "jatos.js").write_text(
        """var results = ""; var jatos = { studyResultId: "3", urlQueryParameters: { PROLIFIC_PID: "007" },
        onLoad: (start) => addEventListener("load", start), appendResultData: async (text) => { results += text +
        text; } };"""
    )
    with Server(tmp_path / "e") as server:
        page = open_page(browser, "desktop", f"{server.url}jatos/{assets}/")
        do_choices(page, "desktop", catalogue(stimuli), tmp_path)
    (tmp_path / "jatos.txt").write_text(page.evaluate("results"))
    trials = jastrow.trials(Human(files=tmp_path / "jatos.txt").observe(stimuli))
    assert set(trials["observer"]) == {"007"} and list(trials.sort_values("alpha")["response"]) == [0, 1, 1, 1, 1]


@pytest.fixture
def built(tmp_path):
    stimuli = jastrow.make(Greys(seeds=4))
    Experiment(stimuli=stimuli, choices=CHOICES, catch_trials=2, catch_errors=0).build(tmp_path / "e")
    return tmp_path / "e", list(catalogue(stimuli))


def message(participant, secret, *records):
    return {"participant": participant, "secret": secret, "records": records}


def test_fifty_participants_and_a_killed_server(built):
    folder, images = built
    server, acknowledged = Server(folder), []

    def participate(number):
        secret = secrets.token_hex(16)
        for step, image in enumerate(images):
            record = {"step": step, "kind": "trial", "image": image, "response": (number + step) % 2}
            for _ in range(600):
                try:
                    client.post("records", json=message(f"p{number}", secret, record)).raise_for_status()
                    acknowledged.append(record)
                    break
                except httpx.TransportError:
                    time.sleep(0.1)

    with httpx.Client(base_url=server.url, timeout=30, trust_env=False) as client, ThreadPoolExecutor(50) as pool:
        with server:
            running = [pool.submit(participate, number) for number in range(50)]
            while len(acknowledged) < 400 and not all(each.done() for each in running):
                time.sleep(0.005)
        assert len(acknowledged) < 1000
        with server:
            for each in running:
                each.result()
    trials = jastrow.trials(Human(files=folder / "trials.sqlite").observe())
    assert len(acknowledged) == len(trials) == 1000 and not trials.duplicated(["observer", "stimulus"]).any()
    assert (trials.groupby("observer")["response"].sum() == 10).all()


def test_the_server_only_adds(built):
    folder, images = built
    trial, end = {"step": 1, "kind": "trial", "image": images[0], "response": 1}, {"step": 3, "kind": "end"}
    with pytest.raises(kit.NoFiles):
        Human(files=folder / "trials.sqlite").preflight()
    with Server(folder) as server, httpx.Client(base_url=server.url, trust_env=False) as client:

        def send(name, secret, *records):
            return client.post("records", json=message(name, secret * 32, *records)).status_code

        assert (
            send("ann", "a", trial, end)
            == send("ann", "a", trial | {"response": 0})
            == send("ann", "b", trial | {"response": 0}, end)
            == 200
        )
        assert send("bob", "c", trial, {"step": 2, "kind": "catch", "expected": 1, "response": 0}) == 200
        assert {
            send("x", "d", trial | wrong)
            for wrong in ({"image": "other"}, {"step": 10**6}, {"response": 2}, {"response": [1]})
        } == {400}
        from_another_build = message("x", "d" * 32, trial) | {"experiment": "earlier"}
        assert client.post("records", json=from_another_build).status_code == 400
        assert send("x", "d", *[trial] * 2000) == 413
        assert {client.get(path).status_code for path in ("records", "trials.sqlite", "%2e%2e/trials.sqlite")} == {404}
    trials = jastrow.trials(Human(files=folder / "trials.sqlite").observe())
    assert trials[["observer", "response", "excluded"]].to_numpy().tolist() == [
        ["ann", 1, ""], ["ann", 0, "another attempt under this id"], ["bob", 1, "failed catch trials"],
    ]  # fmt: skip


def test_without_npm_build_says_how_to_get_it(tmp_path):
    jastrow.make(Greys(), tmp_path / "s.nc")
    done = cli(
        "experiment",
        "build",
        "--stimuli",
        "s.nc",
        "--choices",
        "a",
        "b",
        cwd=tmp_path,
        env=environment(PATH=""),
        ok=False,
    )
    assert "nodejs.org" in done.stderr and [path.name for path in tmp_path.iterdir()] == ["s.nc"]


def test_a_rebuild_under_the_server_and_a_shared_computer(built, browser):
    folder, stimuli = built[0], jastrow.make(Greys(seeds=1, side=8))
    with Server(folder) as server:
        httpx.get(server.url, trust_env=False)
        Experiment(stimuli=stimuli, choices=CHOICES, **QUICK).build(folder)
        hurry(folder / "public")
        page = open_page(browser, "desktop", server.url)
        for _ in range(2):
            assert screen(page) == "next"
            page.click("#next")
        assert screen(page) == "choice"
        page.keyboard.press("f")
        page.reload()
        page.click("#afresh")
        do_choices(page, "desktop", catalogue(stimuli), folder.parent)
    assert list(jastrow.trials(Human(files=folder / "trials.sqlite").observe())["observer"].value_counts()) == [5, 1]
