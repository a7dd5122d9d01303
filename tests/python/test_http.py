"""The running service, against the MCP conformance suite and schemathesis."""

import json
import subprocess
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from urllib.request import Request, urlopen

import pytest

# Each scenario that needs no fixture tools, with the checks in it that do, or that need prompts or resources.
SCENARIOS = [
    ("2025-11-25", "server-initialize", []),
    ("2025-11-25", "ping", []),
    ("2025-11-25", "tools-list", []),
    ("2025-11-25", "dns-rebinding-protection", []),
    ("2026-07-28", "tools-list", []),
    ("2026-07-28", "http-header-validation", []),
    ("2026-07-28", "dns-rebinding-protection", []),
    ("2026-07-28", "server-stateless", []),
    ("2026-07-28", "caching", []),
]


def post(url, token, body):
    with urlopen(Request(url, json.dumps(body).encode(), {"authorization": f"Bearer {token}"})) as reply:
        return json.load(reply)


@pytest.fixture
def service(link):
    """Its URL, and the session of an admin who has a paper account."""
    url, _, token = link("serve").partition("/set-up?token=")
    session = post(f"{url}/auth/set-up", "", {"token": token, "name": "ann", "password": "long enough"})["token"]
    post(f"{url}/v1/accounts", session, {"name": "paper"})
    return url, session


@pytest.mark.parametrize(("era", "scenario", "inapplicable"), SCENARIOS)
def test_mcp_conformance(service, listen, tmp_path, era, scenario, inapplicable):
    url, session = service
    token = post(f"{url}/v1/tokens", session, {"account": "ann.paper"})["token"]

    class AddsTheToken(BaseHTTPRequestHandler):
        """The suite cannot send a credential. Everything else, Host and Origin included, passes unchanged."""

        def do_POST(self):
            upstream = HTTPConnection(url.removeprefix("http://"))
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            upstream.request(self.command, self.path, body, {**self.headers, "authorization": f"Bearer {token}"})
            reply = upstream.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.read())

        do_GET = do_DELETE = do_POST

    options = ["--url", f"{listen(AddsTheToken)}/mcp", "--scenario", scenario, "--spec-version", era]
    subprocess.run(["conformance", "server", *options, "--output-dir", tmp_path / "results"], timeout=300)
    checks = json.loads(next(tmp_path.glob("results/*/checks.json")).read_text())
    assert any(check["status"] == "SUCCESS" for check in checks)
    assert sorted(check["id"] for check in checks if check["status"] == "FAILURE") == inapplicable


def test_schemathesis_finds_no_server_error_and_no_reply_outside_its_schema(service, tmp_path):
    url, session = service
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    options = ["--checks", checks, "--seed", "1", "--max-examples", "30", "--suppress-health-check", "all"]
    options += ["--header", f"authorization: Bearer {session}", "--phases", "examples,coverage,fuzzing"]
    subprocess.run(["schemathesis", "run", f"{url}/openapi.json", *options], cwd=tmp_path, check=True)
    assert post(f"{url}/v1/tokens", session, {})["token"]
