"""Serves an experiment and stores its records. It can only add: no request reads or changes a stored trial."""

import hashlib
import json
import socket
import sys
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from jastrow import JastrowError
from jastrow_observers.experiment import database
from jastrow_observers.experiment.design import Design
from jastrow_observers.experiment.records import Record

MOST_BYTES = 65_536
OTHER_STEPS = 10
"""More than a session has beside its trials and rests."""


class Message(BaseModel):
    experiment: str | None = None
    """The build that the page came from. A page left open across a rebuild may give its codes another meaning."""
    secret: str = Field(pattern="^[0-9a-f]{32}$")
    """Made by the browser, and stored only as a hash. Knowing someone's id gives no access to their session."""
    participant: str = Field(pattern=r"^[^\x00-\x1f]{1,100}$")
    records: list[Record]


@dataclass
class Rules:
    """What a record of one experiment may hold."""

    experiment: str
    design: Design
    images: dict[str, list[str]]
    """Each image's stimulus id and hash."""

    def allow(self, message: Message) -> bool:
        design = self.design
        steps = design.trials + design.practice + design.catch_trials + design.blocks + OTHER_STEPS
        return message.experiment in (None, self.experiment) and all(
            record.step < steps and (record.image is None or record.image in self.images) and record.suits(design)
            for record in message.records
        )


@lru_cache(maxsize=1)
def _rules(folder: Path, _built: int) -> Rules:
    """Read again when the experiment is rebuilt under a running server."""
    with database.connect(folder / database.FILE) as connection:
        images = {image: rest for image, *rest in connection.execute("SELECT image, stimulus, image_hash FROM stimuli")}
    settings: dict[str, Any] = json.loads((folder / "public" / "settings.json").read_text("utf-8"))
    return Rules(settings["id"], Design.of_settings(settings), images)


def application(folder: Path) -> Starlette:
    path, writing = folder / database.FILE, threading.Lock()
    if not (path.exists() and (folder / "public" / "settings.json").exists()):
        raise JastrowError(f"{folder} is not an experiment. Make one with `jastrow experiment build`.")

    def current() -> Rules:
        return _rules(folder, (folder / "public" / "settings.json").stat().st_mtime_ns)

    def store(message: Message) -> int:
        """Returns the session's place in the order of arrival, which counterbalances the sides."""
        session = hashlib.sha256(message.secret.encode()).hexdigest()[:32]
        with writing, database.connect(path) as connection:
            connection.execute(
                "INSERT OR IGNORE INTO sessions (session, participant) VALUES (?, ?)", [session, message.participant]
            )
            number, participant = connection.execute(
                "SELECT number, participant FROM sessions WHERE session = ?", [session]
            ).fetchone()
            for record in message.records:
                whole = {
                    "jastrow": database.FORMAT,
                    "participant": participant,
                    **record.model_dump(exclude_none=True),
                    "response": record.response,
                }
                whole |= {"allowed": current().design.catch_errors} if record.kind == "catch" else {}
                connection.execute(
                    "INSERT OR IGNORE INTO records (session, step, kind, stimulus, image_hash, record) VALUES (?, ?, "
                    "?, ?, ?, ?)",
                    [
                        session,
                        record.step,
                        record.kind,
                        *current().images.get(record.image or "", (None, None)),
                        json.dumps(whole),
                    ],
                )
        return int(number)

    async def receive(request: Request) -> Response:
        # Other sites' forms cannot send this type without the browser asking first.
        if request.headers.get("content-type") != "application/json":
            return JSONResponse({"error": "Send application/json."}, 415)
        body = b""
        try:
            async for chunk in request.stream():
                if len(body := body + chunk) > MOST_BYTES:
                    return JSONResponse({"error": f"The limit is {MOST_BYTES} bytes."}, 413)
            message = Message.model_validate_json(body)
        except (ValidationError, ClientDisconnect):
            return JSONResponse({"error": "These are not records."}, 400)
        if not current().allow(message):
            return JSONResponse({"error": "These records are not from this experiment."}, 400)
        try:
            return JSONResponse({"number": await run_in_threadpool(store, message)})
        except JastrowError as error:
            print(f"Error: {error}", file=sys.stderr)
            return JSONResponse({"error": "Not stored. Send it again."}, 503)

    current()
    return Starlette(
        routes=[
            Route("/records", receive, methods=["POST"]),
            Mount("/", StaticFiles(directory=folder / "public", html=True)),
        ]
    )


def serve(folder: Path, host: str, port: int) -> None:
    app = application(folder)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise JastrowError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from None
    print(f"Serving {folder} at http://{host}:{port}/ until Ctrl-C. Trials go to {folder / database.FILE}.", flush=True)
    # An access log would record participants' addresses.
    uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="error", server_header=False)).run([listener])
