"""The dashboard in real Chromium."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

from mcp import Client, StdioServerParameters
from playwright.sync_api import expect

from browsing import PASSWORD, SECTIONS, api, go, href, inspect, inspect_all, is_told, press, set_up, visit

SCRIPT = "<script>window.hacked = true</script><img src=x onerror='window.hacked = true'>"
OVERLAPPING_LABELS = """labels => {
  const boxes = labels.map((label) => label.getBBox());
  const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && Math.abs(a.y - b.y) < 10;
  return boxes.filter((box, place) => boxes.slice(0, place).some((other) => overlap(box, other))).length;
}"""


def test_the_demo_shows_three_plans_and_takes_an_approval_and_a_mode(screen, link):
    page = screen
    page.goto(link("demo", "--serve"))
    go(page, "Setups")
    page.locator("select[name=plan]").select_option("ADJUSTED")
    with page.expect_navigation():
        press(page, "Filter")
    page.locator("tbody a").first.click()
    for plan in ["baseline", "proposed", "applied"]:
        expect(page.locator(f"#chart [data-plan={plan}]")).to_be_visible()
    assert page.locator("#chart .label").evaluate_all(OVERLAPPING_LABELS) == 0
    before = page.locator("#chart").inner_html()
    page.locator("#chart").press("ArrowLeft")
    assert page.locator("#chart").inner_html() != before
    page.locator("#chart").hover()
    scrolled = page.evaluate("scrollY")
    page.mouse.wheel(0, 200)
    page.wait_for_function("scrolled => scrollY > scrolled", arg=scrolled)

    visit(page, "/setups?outcome=entry_rejected")
    page.locator("tbody a").first.click()
    expect(page.locator("#plans .applied")).to_contain_text("The Entry Agent rejected it. The score of")

    go(page, "Lab")
    expect(page.locator("main")).to_contain_text("SIMULATED")
    expect(page.locator(".plot .band")).to_have_count(4)

    go(page, "Overview")
    go(page, "Review")
    expect(page.locator("main")).to_contain_text("Maximum loss")
    page.locator("button[value=approve]").click()
    is_told(page, "Approved")
    expect(page.locator("#outcome")).to_contain_text("was filled")
    go(page, "Overview")
    expect(page.locator("#condors tbody tr")).to_have_count(2)

    press(page, "Shadow")
    is_told(page, "The mode is shadow")
    go(page, "Active")
    expect(page.locator("[data-verdict]")).to_contain_text("the planner made")
    press(page, "Switch to active")
    is_told(page, "The mode is active")
    assert api(page, "/v1/planner/mode")["mode"] == "active"


def test_a_condor_is_opened_rolled_and_closed_by_parts(screen, link):
    page = screen

    def approve():
        page.locator("button[value=approve]").click()
        go(page, "See the position")

    set_up(page, link("serve"))
    page.get_by_label("Name").fill("a")
    press(page, "Add a paper account")
    is_told(page, "is added")
    go(page, "Condors")
    page.get_by_label("Ticker").fill("sim")
    page.get_by_label("Delta").fill("16")
    press(page, "Scan")
    expect(page.locator(".faulty + .fault")).to_contain_text("delta is from 0 to 1")
    page.get_by_label("Delta").fill("0.16")
    page.get_by_label("Width").fill("2")
    press(page, "Scan")
    page.get_by_label("Contracts").fill("3")
    press(page, "Propose")
    approve()

    page.locator("#exit").get_by_label("Contracts").fill("1")
    press(page, "Propose an exit")
    approve()
    expect(page.locator("h1")).to_contain_text("2 × SIM")
    expect(page.locator("#trail").get_by_role("link", name="another part")).to_have_count(1)
    page.locator("#roll").get_by_label("Side").select_option("put")
    page.get_by_label("Strikes").select_option("true")
    press(page, "Propose a roll")
    approve()
    expect(page.locator("#rolls")).to_contain_text("rolled")
    inspect(page, "rolled condor")
    page.locator("#exit").get_by_label("Side").select_option("call")
    press(page, "Propose an exit")
    approve()
    expect(page.locator("h1")).not_to_contain_text("calls")
    go(page, "Journal")
    expect(page.locator("#trades [data-label=By]")).to_have_text("owner")


def test_every_full_page_is_accessible_and_fits_its_screen(page, link):
    page.goto(link("demo", "--serve"))
    details = [href(page, "#attention a"), href(page, "#condors a"), href(page, "#latest tbody a")]
    for path, selector in [("/journal", "#trades a"), ("/condors", "#scans a"), ("/accounts", "#own a")]:
        visit(page, path)
        details.append(href(page, selector))
    inspect_all(page, "demo", SECTIONS + details)


def test_an_empty_install_leads_to_its_next_step(page, link):
    address = link("serve")
    page.goto(address)
    inspect(page, "set-up")
    set_up(page, address)
    assert page.locator("main .empty:visible").count() == 0
    inspect_all(page, "empty", SECTIONS)

    go(page, "Overview")
    page.get_by_label("Name").fill("a-name-as-long-as-any-can-be-0123456")
    press(page, "Add a paper account")
    is_told(page, "is added")
    expect(page.locator("#start li").first).to_contain_text("done")
    inspect_all(page, "long name", ["/", "/accounts", "/journal"])


def test_limits_keep_what_was_typed_and_say_what_is_wrong_at_its_field(screen, link):
    page = screen
    set_up(page, link("serve"))
    page.get_by_label("Name").fill("a")
    press(page, "Add a paper account")
    is_told(page, "ann.a")
    visit(page, "/accounts/ann.a")
    unchanged = api(page, "/v1/accounts/ann.a")["limits"]
    leverage = page.get_by_label("Leverage")
    leverage.fill("2.5")
    page.get_by_label("Close at a profit of").fill("50%")
    page.get_by_label("Close when tested").check()
    page.get_by_label("Close before delivery").uncheck()
    page.reload()
    press(page, "Save")
    expect(page.locator(".limit .fault")).to_have_text("2.5 is not a whole number from 1 to 100.")
    expect(page.locator(".limit .fault")).to_be_in_viewport()
    expect(leverage).to_be_focused()
    inspect(page, "limits refused")

    leverage.fill("7x")
    page.get_by_label("Risk for each trade").fill("100")
    press(page, "Save")
    expect(page.locator(".save-bar")).to_contain_text("One stop-out would cost 100%")
    assert api(page, "/v1/accounts/ann.a")["limits"] == unchanged
    press(page, "Save anyway")
    is_told(page, "Leverage: 7×")
    changed = {"leverage": 7, "risk_percent": "100", "exit_at_profit_percent": "50"}
    changed |= {"exit_when_tested": True, "exit_before_delivery": False}
    assert api(page, "/v1/accounts/ann.a")["limits"] == unchanged | changed
    expect(leverage).to_have_value("7")


def test_people_are_managed_with_a_word_for_each_change(screen, link):
    page = screen
    set_up(page, link("serve"))
    go(page, "Accounts")
    page.get_by_label("New user").fill("bob")
    press(page, "Invite")
    expect(page.locator(".secret")).to_contain_text("/set-up?token=")
    go(page, "Done")
    for button, told, admin, disabled in [
        ("Make an admin", "role is now admin", True, False),
        ("Disable", "tokens, webhooks and Telegram link end", True, True),
        ("Enable", "can sign in again", True, False),
    ]:
        press(page, button)
        is_told(page, told)
        bob = api(page, "/v1/users")["users"][1]
        assert (bob["admin"], bob["disabled"]) == (admin, disabled)
    press(page, "Reset password")
    expect(page.get_by_role("heading", name="A password link for bob")).to_be_visible()
    go(page, "Done")
    press(page, "Make a token")
    go(page, "Done")
    page.locator("tr", has_text="personal").get_by_role("button").click()
    is_told(page, "revoked")
    assert [token["kind"] for token in api(page, "/v1/tokens")["tokens"]] == ["session"]

    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_label("New password").fill("a newer password")
    page.get_by_label("The same again").fill("a newer passwort")
    press(page, "Change it")
    expect(page.locator(".fault")).to_have_text("The two passwords differ.")
    page.get_by_label("The same again").fill("a newer password")
    press(page, "Change it")
    is_told(page, "Your password is changed")


def test_a_proposal_appears_without_a_reload_and_is_refused_once_it_has_expired(page, link, run, lastword, tmp_path):
    async def propose():
        environment = {"LASTWORD_HOME": str(tmp_path / "home")}
        server = StdioServerParameters(command=lastword, args=["mcp", "--proposal-ttl", "12s"], env=environment)
        async with Client(server) as client:
            found = (await client.call_tool("find_iron_condors", {"ticker": "SIM"})).structured_content
            entry = {"action": "propose_entry", "ticker": "SIM", "candidate": found["candidates"][0], "qty": 1}
            assert not (await client.call_tool("trade", entry)).is_error

    set_up(page, link("serve"))
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.get_by_label("Name").fill("ann")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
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
