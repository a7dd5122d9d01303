"""The running service, against the MCP conformance suite and schemathesis."""

import json
import subprocess
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from urllib.request import Request, urlopen

import pytest

SCENARIOS = [
    *[("2025-11-25", name) for name in ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"]],
    *[("2026-07-28", name) for name in ["tools-list", "http-header-validation", "dns-rebinding-protection"]],
    *[("2026-07-28", name) for name in ["server-stateless", "caching"]],
]
# These call the suite's own fixture tools, or list prompts and resources, of which we have none.
INAPPLICABLE = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
}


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


@pytest.mark.parametrize(("era", "scenario"), SCENARIOS)
def test_mcp_conformance(service, listen, tmp_path, era, scenario):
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
    assert {check["id"] for check in checks if check["status"] == "FAILURE"} <= INAPPLICABLE


def test_schemathesis_finds_no_server_error_and_no_reply_outside_its_schema(service, tmp_path):
    url, session = service
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    options = ["--checks", checks, "--seed", "1", "--max-examples", "30", "--suppress-health-check", "all"]
    options += ["--header", f"authorization: Bearer {session}", "--phases", "examples,coverage,fuzzing"]
    subprocess.run(["schemathesis", "run", f"{url}/openapi.json", *options], cwd=tmp_path, check=True)
    assert post(f"{url}/v1/tokens", session, {})["token"]
