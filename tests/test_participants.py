"""Clumsy participants, small screens and failing surroundings, in real Chromium."""

import json
import zipfile

import pytest

import jastrow
from browsing import DEVICES, NEEDS_BROWSER, chromium, hurry, open_page, screen, serving, tap
from jastrow_observers import Experiment, Human
from jastrow_observers.experiment.database import catalogue
from jastrow_observers.experiment.texts import TEXTS
from jastrow_observers.people import collected
from jastrow_stimuli import Skye
from toys import Greys

pytestmark = NEEDS_BROWSER
CARD_PX = {"laptop": 240, "phone": 330, "sideways": 330}
JATOS = """
const kept = (name) => JSON.parse(localStorage.getItem(name));
const keep = (name, value) => localStorage.setItem(name, JSON.stringify(value));
const link = Object.fromEntries(new URLSearchParams(location.search));
var jatos = {
    studyResultId: link.run, urlQueryParameters: link, onLoad: (start) => addEventListener("load", start),
    batchSession: { get: kept, set: async (name, value) => keep(name, value) },
    // Like jQuery's promises, it rejects with several arguments.
    appendResultData: (text) => ({ then(succeed, fail) {
        const results = (kept("results") ?? "") + text;
        if (link.refuse && results.split('"kind":"trial"').length > 6) return fail("POST failed", Number(link.refuse));
        keep("results", results);
        succeed();
    } }),
};"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def read(path, stimuli=None, **options):
    return collected.read(Human(files=path, **options), [path], stimuli)


def together(*participants):
    """Lets each act while the others wait for their next screen."""
    waiting = list(participants)
    while waiting:
        waiting = [each for each in waiting if next(each, "left") != "left"]


class Clumsy:
    """Does everything twice, and notes what was meant."""

    def __init__(self, browser, device, url, shots):
        self.page = open_page(browser, device, f"{url}?participant={device}")
        self.device, self.shots, self.screens, self.meant = device, shots, 0, []

    def sees(self, kind, text=""):
        assert screen(self.page) == kind and text in self.page.inner_text("body"), self.page.inner_text("body")
        self.screens += 1
        self.page.screenshot(path=self.shots / f"{self.device}-{self.screens:02}-{kind}.png", scale="css")

    def presses(self, target, key="Enter"):
        if self.page.is_touch:
            return tap(self.page, target, times=2)
        self.page.keyboard.press(key)
        self.page.keyboard.down(key)
        return self.page.keyboard.down(key)

    def passes(self, text):
        self.sees("next", text)
        self.presses("#next")

    def lets_go(self):
        for key in ("Enter", "f", "j"):
            self.page.keyboard.up(key)

    def turns(self, device):
        self.page.set_viewport_size(DEVICES[device]["viewport"])


def choose_clumsily(person, images):
    page = person.page
    person.sees("next", "Taking part is voluntary")
    tap(page, "#next", times=2)
    yield
    person.sees("next", "Age?")
    page.keyboard.type("41")
    person.presses("#next")
    yield
    person.sees("next", "A picture will appear")
    if not page.is_touch:
        # Still held from the screen before.
        page.keyboard.down("Enter")
    person.lets_go()
    person.presses("#next")
    for trial in range(5):
        yield
        if trial == 3:
            person.lets_go()
            person.passes("Take a rest")
            yield
        person.sees("choice", f"{trial + 1} / 5")
        if trial == 1 and page.is_touch:
            person.turns("phone" if person.device == "sideways" else "sideways")
        if trial == 2:
            page.reload()
            yield
            person.sees("choice", "3 / 5")
        word = ("duck", "rabbit")[trial % 2]
        side = [text.startswith(word) for text in page.locator(".choices button").all_text_contents()].index(True)
        person.meant.append([images[page.evaluate("seen")]["stimulus"], word])
        person.lets_go()
        person.presses(f".choices button >> nth={side}", "fj"[side])
    yield
    person.sees("end")


def test_clumsy_choices_are_stored_as_meant(tmp_path, browser):
    stimuli = jastrow.make(Greys(seeds=1, side=200))
    options = {"duration": 50, "gap": 0, "blocks": 2, "questions": {"age": "Age?"}}
    Experiment(stimuli=stimuli, choices=("duck", "rabbit"), **options).build(tmp_path / "e")
    with serving(tmp_path / "e") as url:
        people = [Clumsy(browser, device, url, tmp_path) for device in CARD_PX]
        together(*(choose_clumsily(person, catalogue(stimuli)) for person in people))
    trials = read(tmp_path / "e" / "trials.sqlite", factor="age")
    for person in people:
        own = trials[trials["observer"] == person.device]
        assert own[["stimulus", "answer"]].to_numpy().tolist() == person.meant and not person.page.errors
        assert list(own["response"]) == [0, 1, 0, 1, 0] and set(own["age"]) == {41}
        assert list(own["excluded"]) == ["", "", "seen again after a reload", "", ""]
        person.page.context.close()


def adjust_clumsily(person):
    page = person.page
    person.passes("Taking part is voluntary")
    yield
    person.sees("next", "bank card")
    page.fill("input", str(CARD_PX[person.device]))
    person.lets_go()
    person.presses("#next")
    yield
    person.lets_go()
    person.passes("Tap a bar" if page.is_touch else "arrows")
    yield
    person.sees("room", "move nearer")
    tap(page, "#nearer", times=2)
    yield
    person.lets_go()
    person.passes("Please stay")
    yield
    person.sees("done", "Tap a bar" if page.is_touch else "1 / 2")
    person.lets_go()
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
    tap(page, ".turn >> nth=0")
    if person.device == "phone":
        # The bars keep their angles while the picture waits for room.
        person.turns("sideways")
        person.sees("room", "Turning your device")
        person.turns("phone")
        person.passes("Please stay")
        person.sees("done")
    if page.is_touch:
        tap(page, "rect >> nth=2")
        tap(page, ".turn >> nth=2")
    else:
        for key in ("ArrowDown", "ArrowDown"):
            page.keyboard.press(key)
        page.focus(".turn >> nth=2")
        page.keyboard.press("Enter")
        page.keyboard.press("ArrowUp")
    person.presses("#done")
    yield
    person.sees("done")
    page.reload()
    yield
    person.sees("done")
    person.lets_go()
    person.presses("#done")
    assert TEXTS["unturned"] in page.inner_text("#foot")
    person.lets_go()
    page.wait_for_timeout(500)
    person.presses("#done")
    yield
    person.sees("end")


def test_clumsy_adjustments_are_stored_as_meant_and_at_their_size(tmp_path, browser):
    stimuli = jastrow.make(Skye(hue=0, width=6, bars=4))
    options = {"practice": 0, "blocks": 1, "degrees": 13.28}
    Experiment(stimuli=stimuli, task="adjustment", **options).build(tmp_path / "e")
    with serving(tmp_path / "e") as url:
        people = [Clumsy(browser, device, url, tmp_path) for device in CARD_PX]
        together(*map(adjust_clumsily, people))
    trials = read(tmp_path / "e" / "trials.sqlite")
    for person in people:
        own = trials[trials["observer"] == person.device]
        assert list(own["response"]) == [0.5, 0, -0.1, 0, 0, 0, 0, 0] and not person.page.errors
        assert list(own["seen_again"]) == [0] * 4 + [1] * 4
        person.page.context.close()
    assert set(trials["shown_degrees"]) == {13.28} and set(trials["excluded"]) == {""}
    assert "we asked 3 people to sit nearer" in " ".join(trials.attrs["procedure"])


def test_no_picture_counts_at_a_wrong_size(tmp_path, browser):
    stimuli = jastrow.make(Greys(seeds=1, side=100))
    Experiment(stimuli=stimuli, choices=("a", "b"), degrees=13.28, duration=1500, nearest=57).build(tmp_path / "e")
    hurry(tmp_path / "e" / "public")
    with serving(tmp_path / "e") as url:
        page = open_page(browser, "laptop", url)
        # The slider that nobody moved needs a second press.
        for presses in (1, 2, 1):
            assert screen(page) == "next"
            tap(page, "#next", presses)
        page.wait_for_selector("img")
        assert page.locator("img").bounding_box()["width"] == pytest.approx(132.7 * 204 / 53.98, abs=0.5)
        page.keyboard.press("j")
        page.set_viewport_size({"width": 1366, "height": 400})
        assert screen(page) == "choice" and TEXTS["early"] in page.inner_text("#foot")
        page.keyboard.press("ArrowLeft")
        assert screen(page) == "room" and TEXTS["other_screen"] in page.inner_text("#room")
        assert not page.locator("#nearer").count()
        page.wait_for_function("!JSON.parse(Object.values(localStorage)[0]).unsent.length")
        page.context.close()
    (trial,) = read(tmp_path / "e" / "trials.sqlite", keep_unfinished=True).itertuples()
    assert (trial.excluded, trial.response, trial.early_response) == ("wrong size", 0, 1) and 0 < trial.early_rt < 2


@pytest.mark.parametrize(
    ("options", "keys", "responses"),
    [
        ({"categories": ["Cat", "dog", "bird"]}, ["3", "ArrowRight Space", "ArrowLeft ArrowLeft Enter"], [2, 0, 1]),
        ({"task": "rating", "scale": (-3, 3), "prompt": "Tilt?"}, ["ArrowRight Enter", "ArrowLeft Space"], [-3, 3]),
    ],
)
def test_several_answers_with_confidence(tmp_path, browser, options, keys, responses):
    stimuli = jastrow.make(Greys(seeds=1)).isel(stimulus=range(len(keys)))
    Experiment(stimuli=stimuli, confidence=4, duration=20, **options).build(tmp_path / "e")
    hurry(tmp_path / "e" / "public")
    with serving(tmp_path / "e") as url:
        page = open_page(browser, "desktop", f"{url}?participant=a")
        for key in ("Enter", "Space"):
            assert screen(page) == "next"
            page.keyboard.press(key)
        for trial, presses in enumerate(keys):
            screen(page)
            for key in presses.split():
                page.keyboard.press(key)
            assert screen(page) == "rating" and TEXTS["confidence"] in page.inner_text("p")
            if trial == 0:
                page.reload()
                assert screen(page) == "rating" and TEXTS["confidence"] in page.inner_text("p")
            # On a French keyboard, the key for 2 types é.
            page.dispatch_event("body", "keydown", {"key": "é", "code": "Digit2"})
        assert screen(page) == "end" and not page.errors
        page.context.close()
    trials = read(tmp_path / "e" / "trials.sqlite")
    assert list(trials["response"]) == responses and set(trials["confidence"]) == {2}
    assert set(trials["excluded"]) == {""} and "confidence" in trials.attrs["measures"]
    if "categories" in options:
        assert trials.attrs["categories"] == ["cat", "dog", "bird"] and list(trials["answer"]) == ["bird", "cat", "dog"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Ten quick trials, from the server and, under /jatos, from the archive with a stand-in for jatos.js."""
    folder, stimuli = tmp_path_factory.mktemp("served") / "e", jastrow.make(Greys(seeds=2))
    Experiment(stimuli=stimuli, choices=("duck", "rabbit"), duration=20).build(folder)
    with zipfile.ZipFile(folder / "jatos.jzip") as archive:
        archive.extractall(folder / "archive")
    assets = next((folder / "archive").glob("*/")).rename(folder / "public" / "jatos")
    (assets / "jatos.js").write_text(JATOS)
    hurry(assets)
    hurry(folder / "public")
    with serving(folder) as url:
        yield url, stimuli


def answer(page, screens):
    for _ in range(screens):
        page.keyboard.press("f" if screen(page) == "choice" else "Enter")


def test_a_rest_counts_down_through_a_reload(tmp_path, browser):
    stimuli = jastrow.make(Greys(seeds=1)).isel(stimulus=[0, 1])
    Experiment(stimuli=stimuli, choices=("a", "b"), duration=20, blocks=2, rest=300).build(tmp_path / "e")
    hurry(tmp_path / "e" / "public")
    with serving(tmp_path / "e") as url:
        page = open_page(browser, "desktop", f"{url}?participant=a")
        answer(page, 3)
        page.get_by_text("You can go on in 4:5").wait_for()
        page.reload()
        assert "4:5" in page.inner_text("#countdown") and not page.locator("button").count()
        page.context.close()


def test_a_refusal_by_jatos_is_told_at_once_and_a_return_loses_nothing(tmp_path, browser, served):
    url, stimuli = served
    page = open_page(browser, "desktop", f"{url}jatos/?participant=a&run=1&refuse=403")
    answer(page, 2 + 6)
    assert screen(page) == "stopped" and page.inner_text("body") == TEXTS["refused"]
    page.goto(f"{url}jatos/?participant=a&run=2")
    answer(page, 4)
    assert screen(page) == "end"
    (tmp_path / "results.txt").write_text(json.loads(page.evaluate("localStorage.results")))
    trials = read(tmp_path / "results.txt", stimuli)
    assert trials["stimulus"].nunique() == len(trials) == 10 and set(trials["answer"]) == {"duck"}
    # The second person gets the other sides, though the run's number is odd again.
    page.goto(f"{url}jatos/?participant=b&run=3")
    answer(page, 1)
    assert screen(page) == "next" and "F for rabbit" in page.inner_text("p")
    page.context.close()


def test_plain_words_for_what_goes_wrong(browser, served):
    url = f"{served[0]}?participant=unlucky"
    page = open_page(browser, "desktop", url)
    screen(page)
    page.click("#decline")
    assert screen(page) == "back" and not any("records" in request for request in page.requests)
    page.click("#back")
    answer(page, 3)
    page.context.set_offline(True)
    answer(page, 1)
    page.get_by_text(TEXTS["offline"]).wait_for()
    page.context.set_offline(False)
    page.get_by_text("3 / 10").wait_for()
    other = page.context.new_page()
    other.goto(url)
    page.get_by_text(TEXTS["other_tab"]).wait_for()
    assert screen(other) == "choice" and "3 / 10" in other.inner_text("#foot")
    page.context.close()
    blocking = "Object.defineProperty(window, 'localStorage', { get() { throw new DOMException('denied'); } })"
    page = open_page(browser, "desktop", url, blocking)
    assert screen(page) == "stopped" and page.inner_text("body") == TEXTS["no_storage"]
    page.context.close()
