"""Each total on a page, beside the command's and the API's, on a replay of more than 1,000 trades."""

import csv
import gzip
import json
import subprocess
from decimal import Decimal
from itertools import islice

import pytest
from playwright.sync_api import expect

from browsing import api, figure, go, number, press, rounded, visit

CANDLES = 8_000
SETTINGS = """
[setups]
planner_min_rr = 0.5
[entry_agent]
agent = "none"
[[replay_accounts]]
name = "busy"
limits = { risk_percent = 0.1, min_rr_ratio = 0, max_hold_hours = 1, max_daily_loss_percent = 100 }
[[replay_accounts]]
name = "picky"
limits = { risk_percent = 0.1, min_rr_ratio = 1.4, max_hold_hours = 1 }
"""


@pytest.fixture(scope="module")
def replayed(lastword, snapshots, tmp_path_factory):
    """Real candles, with a signal at every sixth. It gives the database, and a way to run a command on it."""
    folder = tmp_path_factory.mktemp("replay")
    with gzip.open(snapshots.parents[1] / "candles/bybit-ethusdt-perp-15m.csv.gz", "rt") as file:
        lines = list(islice(file, CANDLES + 1))
    (folder / "bybit-ethusdt-15m.csv").write_text("".join(lines))
    candles = list(csv.reader(lines[1:]))
    signals = ["time,symbol,side,stop_loss,take_profit,source"]
    for count, place in enumerate(range(600, CANDLES - 10, 6)):
        time, price = candles[place][0], float(candles[place - 1][4])
        side, way = ("long", 1) if count % 3 else ("short", -1)
        stop, target = price * (1 - way * 0.005), price * (1 + way * (0.01 if count % 7 == 0 else 0.005))
        signals.append(f"{time},ETHUSDT,{side},{stop:.2f},{target:.2f},{'odd' if count % 2 else 'even'}")
    (folder / "signals.csv").write_text("\n".join(signals))
    (folder / "lastword.toml").write_text(SETTINGS)

    def command(*arguments):
        line = [lastword, *arguments, "--db", "run.db", "--json"]
        return json.loads(subprocess.check_output(line, cwd=folder, env={"LASTWORD_HOME": str(folder)}))

    report = command("replay", "bybit-ethusdt-15m.csv", "--signals", "signals.csv", "--mode", "shadow")
    return {"database": folder / "run.db", "command": command, "report": report}


def shown_totals(page):
    names = {"trades": "Trades", "pnl": "P&L", "total_r": "Total R", "fees": "Fees", "funding": "Funding"}
    return {key: figure(page.locator("#totals"), name) for key, name in names.items()}


def as_shown(totals):
    return {key: rounded(totals[key]) for key in ["trades", "pnl", "total_r", "fees", "funding"]}


def shown_funnel(page):
    """Each stage's count, and the sum of those that went no further."""
    stages = {}
    for row in page.locator(".funnel li").all():
        lost = sum(number(loss) for loss in row.locator(".badge").all_inner_texts())
        stages[row.locator(".name").text_content()] = (number(row.locator("strong").inner_text()), lost)
    return stages


def assert_funnel(page, counted):
    """`counted` is the funnel that the command printed."""
    shown = shown_funnel(page)
    by_api = api(page, "/v1/funnel")["stages"]
    assert shown == {it["name"]: (it["count"], sum(loss["count"] for loss in it["losses"])) for it in by_api}
    for name in ["setups", "orders", "filled", "closed"]:
        assert shown[name][0] == counted[name], name
    assert shown["offered to accounts"][1] == counted["refusals"]
    return shown


def test_the_journal_covers_every_trade(screen, link, replayed):
    page = screen
    page.goto(link("serve", "--db", replayed["database"]))
    go(page, "Journal")
    for summary in replayed["report"]["summary"]["accounts"]:
        account = summary["account"]
        page.get_by_label("Account").select_option(account)
        with page.expect_navigation():
            press(page, "Show")
        by_api = api(page, f"/v1/journal?account={account}")
        assert by_api == replayed["command"]("journal", "--account", account)
        assert shown_totals(page) == as_shown(summary) == as_shown(by_api["totals"])
        assert figure(page.locator("#totals"), "Won") == rounded(Decimal(summary["win_rate"]) * 100, 1)
        assert figure(page.locator("#totals"), "Profit factor") == rounded(summary["profit_factor"])
        assert figure(page.locator("#totals"), "Deepest drawdown") == rounded(by_api["max_drawdown"])
        for table in page.locator(".tiles table").all():
            assert sum(map(number, table.locator("[data-label=Trades]").all_inner_texts())) == summary["trades"]

    # What is picked is what is exported, whether or not it has been shown.
    busy = [trade for trade in replayed["report"]["trades"] if trade["account"] == "busy"]
    assert len(busy) > 1_000
    page.get_by_label("Account").select_option("busy")
    with page.expect_download() as download:
        press(page, "Export CSV")
    assert download.value.suggested_filename == "journal-busy.csv"
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [(row["id"], row["pnl"]) for row in rows] == [(trade["evaluation_id"], trade["pnl"]) for trade in busy]

    visit(page, "/journal?account=busy")
    go(page, "Oldest")
    expect(page.locator("#trades tbody tr")).to_have_count((len(busy) - 1) % 50 + 1)
    assert number(page.locator("#trades [data-label='P&L']").last.inner_text()) == rounded(busy[0]["pnl"])

    page.get_by_text("Filter", exact=True).click()
    page.get_by_label("Side").select_option("SHORT")
    page.get_by_label("From").fill("2024-02-01")
    with page.expect_navigation():
        press(page, "Show")
    shorts = [trade for trade in busy if trade["side"] == "SHORT" and trade["closed_at"] >= "2024-02-01"]
    assert shown_totals(page)["trades"] == len(shorts) > 0
    assert shown_totals(page)["pnl"] == rounded(sum(Decimal(trade["pnl"]) for trade in shorts))


def test_the_funnel_the_list_and_the_evidence_cover_every_setup(screen, link, replayed):
    page = screen
    page.goto(link("serve", "--db", replayed["database"]))
    equities = [number(cell) for cell in page.locator("#accounts [data-label=Equity]").all_inner_texts()]
    assert equities == [rounded(account["ending_equity"]) for account in replayed["report"]["summary"]["accounts"]]
    assert equities == [rounded(account["equity"]) for account in api(page, "/v1/status")["accounts"]]

    go(page, "Setups")
    counted = replayed["report"]["summary"]["funnel"]
    assert_funnel(page, counted)
    assert number(page.locator("#count").inner_text()) == counted["setups"] > 1_000
    first = href_of_rows(page)
    go(page, "Older")
    page.wait_for_url("**before=*")
    assert not set(first) & set(href_of_rows(page))
    go(page, "Newer")
    page.wait_for_url("**after=*")
    assert href_of_rows(page) == first
    expect(page.get_by_role("link", name="Newer")).to_have_count(0)

    visit(page, "/evidence")
    report = replayed["command"]("report")
    assert report == api(page, "/v1/planner/report")
    expect(page.get_by_role("heading", name=f"Plans, of {report['runs']} runs")).to_be_visible()
    for way, kind in [("baseline", "baseline"), ("planner", "applied")]:
        assert figure(page.locator(f".plan.{kind}"), "Total") == rounded(report["results"][way]["total_r"])
        assert figure(page.locator(f".plan.{kind}"), "Setups") == report["results"][way]["net"]["pairs"] > 1_000


def href_of_rows(page):
    return page.locator("#list tbody a").evaluate_all("links => links.map((link) => link.href)")


def test_the_funnel_of_built_in_setups_is_the_commands_and_adds_up(screen, link, run, replayed):
    page = screen
    candles = replayed["database"].with_name("bybit-ethusdt-15m.csv")
    # With a warm-up, some zones are already under way when the counting begins.
    replay = run("replay", candles, "--since", "2024-01-10", "--mode", "active", "--db", "run.db", "--json")
    counted = json.loads(replay.communicate()[0])["summary"]["funnel"]
    page.goto(link("serve", "--db", "run.db"))
    visit(page, "/setups?symbol=ethusdt")
    stages = list(assert_funnel(page, counted).values())
    assert [count for count, _ in stages[:3]] == [counted["pois"], counted["activated"], counted["confirmed"]]
    assert [count - lost for count, lost in stages[:-1]] == [count for count, _ in stages[1:]]

    badge = page.locator(".funnel a.badge").first
    count = number(badge.inner_text())
    with page.expect_navigation():
        badge.click()
    assert page.locator("#list tbody tr").count() == number(page.locator("#count").inner_text()) == count
    expect(page.get_by_label("Symbol")).to_have_value("ETHUSDT")


def test_a_bad_filter_keeps_its_form_and_names_its_field(screen, link, replayed):
    page = screen
    page.goto(link("serve", "--db", replayed["database"]))
    for path, label, kept, cause in [
        ("/journal?side=up", "Side", "up", "Expected long or short"),
        ("/journal?since=2024-03-01&until=2024-02-01", "Before", "2024-02-01", "later than the start"),
        ("/setups?since=soon", "From", "soon", "soon"),
        ("/evidence?symbol=ETH", "Symbol", "ETH", "No run has ETH"),
    ]:
        assert visit(page, path).status == 400
        expect(page.locator(".faulty").get_by_label(label)).to_have_value(kept)
        expect(page.locator(".faulty .fault")).to_contain_text(cause)
        expect(page.locator(".faulty .fault")).to_be_in_viewport()
    assert visit(page, "/evidence?timeframe=15M").ok
    expect(page.get_by_label("Timeframe")).to_have_value("15m")
