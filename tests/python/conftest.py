"""Tests against outside implementations. They need a debug build and the reference data."""

import os
import subprocess
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest


@pytest.fixture
def lastword():
    target = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target"))
    return str(target / "debug" / "lastword")


@pytest.fixture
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
