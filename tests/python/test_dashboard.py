"""The dashboard in real Chromium."""

import asyncio
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

import pytest
from mcp import Client, StdioServerParameters
from playwright.sync_api import expect, sync_playwright

PASSWORD = "correct horse battery"
SCRIPT = "<script>window.hacked = true</script><img src=x onerror='window.hacked = true'>"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-first-run"]

expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        errors = []
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert errors == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def sign_in(page, button):
    page.get_by_label("Name").fill("ann")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, button)
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()


def test_the_demo_shows_three_plans_and_takes_an_approval_a_mode_and_a_halt(page, link):
    page.goto(link("demo", "--serve"))
    go(page, "Setups")
    page.get_by_label("Plan", exact=False).first.select_option("ADJUSTED")
    with page.expect_navigation():
        press(page, "Filter")
    page.locator("tbody a").first.click()
    for plan in ["baseline", "proposed", "applied"]:
        expect(page.locator(f"#chart [data-plan={plan}]")).to_be_visible()
    before = page.locator("#chart").inner_html()
    page.locator("#chart").press("ArrowLeft")
    assert page.locator("#chart").inner_html() != before

    go(page, "Lab")
    expect(page.locator("main")).to_contain_text("SIMULATED")
    expect(page.locator(".plot .band")).to_have_count(4)

    go(page, "Overview")
    go(page, "Review")
    expect(page.locator("main")).to_contain_text("Maximum loss")
    page.locator("button[value=approve]").click()
    expect(page.locator("#answer")).not_to_contain_text("Reject")
    go(page, "Condors")
    expect(page.locator("#positions tbody tr")).to_have_count(2)

    go(page, "Overview")
    press(page, "Shadow")
    expect(page.locator("[aria-pressed=true]")).to_have_text("Shadow")
    go(page, "Active")
    expect(page.locator("[data-verdict]")).to_contain_text("the planner made")
    press(page, "Switch to active")
    expect(page.locator("[aria-pressed=true]")).to_have_text("Active")
    press(page, "Halt my accounts")
    expect(page.locator("#attention")).to_contain_text("Account standard is halted")

    page.set_viewport_size({"width": 390, "height": 800})
    for section in ["Setups", "Condors", "Approvals", "Journal", "Evidence", "Accounts", "Overview"]:
        go(page, section)
        expect(page).to_have_title(re.compile(section))
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_proposal_appears_without_a_reload_and_is_refused_once_it_has_expired(page, link, run, lastword, tmp_path):
    async def propose():
        environment = {"LASTWORD_HOME": str(tmp_path / "home")}
        server = StdioServerParameters(command=lastword, args=["mcp", "--proposal-ttl", "12s"], env=environment)
        async with Client(server) as client:
            found = (await client.call_tool("find_iron_condors", {"ticker": "SIM"})).structured_content
            entry = {"action": "propose_entry", "ticker": "SIM", "candidate": found["candidates"][0], "qty": 1}
            assert not (await client.call_tool("trade", entry)).is_error

    page.goto(link("serve"))
    sign_in(page, "Save and sign in")
    press(page, "Sign out")
    sign_in(page, "Sign in")
    with ThreadPoolExecutor() as threads:
        threads.submit(asyncio.run, propose()).result()
    go(page, "Review")

    # As a tab that has been asleep would, it keeps its buttons.
    page.locator("#answer").evaluate("region => region.removeAttribute('data-live')")
    expect(page.locator("main")).to_contain_text("expired")
    page.wait_for_timeout(1_500)
    page.locator("button[value=approve]").click()
    expect(page.locator("[data-problem=PROPOSAL_EXPIRED]")).to_be_visible()
    press(page, "Re-price")
    expect(page.locator("[data-left]")).to_contain_text("left")
    assert json.loads(run("status", "--json").communicate()[0])["accounts"][0]["condors"] == []


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = {"decision": "TAKE", "reasons": [SCRIPT]}
        if asked["tools"][-1]["function"]["name"] == "submit_plan":
            context = json.loads(asked["messages"][1]["content"].partition("\n")[2])
            answer = {name: context[name] for name in ["side", "entry", "baseline"]}
            answer |= {"decision": "NO_VALID_PLAN", "stop_loss": None, "take_profit": None, "rr": "1"}
            answer |= {"management_triggers": [], "summary": f"Planner: {SCRIPT}"}
        reply = {
            "choices": [{"message": {"role": "assistant", "content": json.dumps(answer)}, "finish_reason": "stop"}]
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


def test_a_script_tag_in_a_models_reasoning_shows_as_text(page, link, run, listen, snapshots):
    candles = snapshots.parents[1] / "candles/bybit-ethusdt-perp-15m.csv.gz"
    models = ["--entry-agent", "openai::m", "--planner", "openai::m", "--model-url", listen(Model)]
    assert run("replay", candles, "--mode", "active", "--max-model-runs", 1, "--db", "run.db", *models).wait() == 0
    page.goto(link("serve", "--db", "run.db"))
    page.locator("#latest tbody a").first.click()
    expect(page.locator("main")).to_contain_text(f"Planner: {SCRIPT}")
    expect(page.locator("[data-stage=ENTRY]")).to_contain_text(SCRIPT)
    assert page.locator("main script, main img").count() == 0
    assert page.evaluate("window.hacked") is None
