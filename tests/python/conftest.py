"""Tests against outside implementations. They need a debug build and the reference data."""

import os
import shutil
import subprocess
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-first-run"]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def lastword():
    target = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target"))
    return str(target / "debug" / "lastword")


@pytest.fixture(scope="session")
def snapshots():
    return Path(os.environ["LASTWORD_REFERENCE"], "data/chains/snapshots").resolve()


@pytest.fixture
def run(lastword, tmp_path):
    """Starts lastword in a home folder of its own, and stops it after the test."""
    processes = []

    def start(*arguments):
        environment = {"LASTWORD_HOME": str(tmp_path / "home"), "OPENAI_API_KEY": "none"}
        command = [lastword, *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        processes.append(subprocess.Popen(command, env=environment, cwd=tmp_path, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def link(run):
    """Starts a server, and gives the one-time link that it prints."""

    def start(*arguments):
        lines = run(*arguments, "--listen", "127.0.0.1:0").stdout
        return next(line.strip() for line in lines if "token=" in line)

    return start


@pytest.fixture
def listen():
    """Serves a request handler on loopback, and gives its URL."""
    servers = []

    def start(handler):
        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture
def page(chromium):
    """A tab that answers yes to every question, and fails its test on any error of a script or a style."""
    context = chromium.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(20_000)
    errors = []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            errors.append(message.text)

    context.on("console", note)
    context.on("weberror", lambda error: errors.append(str(error.error)))
    context.on("dialog", lambda dialog: dialog.accept())
    yield context.new_page()
    context.close()
    assert errors == []


@pytest.fixture(params=[390, 1280])
def screen(request, page):
    """The same, once at a phone's width and once at a desk's."""
    page.set_viewport_size({"width": request.param, "height": 700})
    return page
