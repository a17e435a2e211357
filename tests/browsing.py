"""A served experiment, and a scripted participant in real Chromium."""

import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import sync_playwright

from helpers import JASTROW
from jastrow_observers.experiment.server import application

NEEDS_BROWSER = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (os.environ.get("CI") or (shutil.which("chromium") and shutil.which("npm"))),
        reason="needs chromium and npm",
    ),
]
TOUCH = {"has_touch": True, "is_mobile": True, "device_scale_factor": 3}
DEVICES = {
    "desktop": {"viewport": {"width": 1280, "height": 860}},
    "laptop": {"viewport": {"width": 1366, "height": 650}},
    "phone": {"viewport": {"width": 390, "height": 664}, **TOUCH},
    "sideways": {"viewport": {"width": 750, "height": 342}, **TOUCH},
}
WATCH = """new MutationObserver(() => { window.seen = document.querySelector('img')?.dataset.name ?? window.seen; })
    .observe(document, { childList: true, subtree: true })"""
NEXT_SCREEN = """() => {
    const has = (selector) => document.querySelector(selector);
    if (has('button:disabled')) return;
    const node = has('#stopped') ?? has('#end') ?? has('#room') ?? has('#next, #back, .choices, #done');
    if (!node || node.answered) return;
    node.answered = true;
    return node.id || node.classList[1];
}"""


class Server:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.folder, self.port = folder, free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"

    def __enter__(self):
        arguments = [*JASTROW, "experiment", "serve", self.folder, "--port", str(self.port)]
        self.process = subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True)
        assert self.url in self.process.stdout.readline()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


@contextmanager
def serving(folder):
    """The server in a thread, which starts much sooner. Gives its address."""
    server = uvicorn.Server(uvicorn.Config(application(folder), log_level="error", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def hurry(public):
    """Take the waits that guard against double taps out of a built page, for a participant who makes none."""
    path = public / "settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"echo": 0, "gap": 0}))


def open_page(browser, device, url, script="", **more):
    context = browser.new_context(**DEVICES[device] | more)
    context.add_init_script(f"{WATCH}; {script}")
    page = context.new_page()
    page.requests, page.errors, page.is_touch = [], [], "has_touch" in DEVICES[device]
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("pageerror", lambda error: page.errors.append(error))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(url)
    return page


def screen(page):
    """Wait for a screen that has not been answered yet, and return its kind."""
    found = page.wait_for_function(NEXT_SCREEN).json_value()
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    return found


def tap(page, target, times=1):
    """With a finger or the mouse, on one spot, whatever has appeared there meanwhile."""
    box = page.locator(target).bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for _ in range(times):
        page.touchscreen.tap(*spot) if page.is_touch else page.mouse.click(*spot)
