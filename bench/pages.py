"""The dashboard's pages, on a replay's database and on one with a hundred times its history."""

import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.request import HTTPCookieProcessor, build_opener

from perpetuals import OKX_BTC

COPIES = 100
REQUESTS = 40
TEN_YEARS_MS = 315_360_000_000
IDS = {"id", "evaluation_id", "planner_run_id", "subject"}
TIMES = {"at", "created_at", "placed_at", "opened_at", "closed_at"}
HISTORY = {
    "evaluations": "1",
    "planner_runs": "1",
    "trials": "is_open = 0",
    "targets": "status <> 'active'",
    "orders": "is_live = 0",
    "events": "kind = 'setup'",
}


def copied(column: str) -> str:
    """What a column becomes in the nth copy, which is further in the past."""
    if column in IDS:
        return f"'0' || n || '-' || {column}"
    # Long lists are read in pages, by the id and the time that are inside these records.
    if column in ["summary", "intent"]:
        return f"replace({column}, id, {copied('id')})"
    if column == "trade":
        seconds = f"({copied('closed_at')}) / 1000.0"
        return f"json_set(trade, '$.closed_at', strftime('%Y-%m-%dT%H:%M:%fZ', {seconds}, 'unixepoch'))"
    if column in TIMES:
        return f"{column} - n * {TEN_YEARS_MS // COPIES}"
    return "seq + n * 1000000" if column == "seq" else column


def multiply(path: Path) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        copies = f"WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {COPIES - 1})"
        for table, ended in HISTORY.items():
            columns = ", ".join(copied(row[1]) for row in database.execute(f"PRAGMA table_info({table})"))
            database.execute(f"{copies} INSERT INTO {table} SELECT {columns} FROM {table}, copies WHERE {ended}")


def time_pages(lastword: Path, path: Path, pages: list[str]) -> dict[str, float]:
    """Each page's usual time, and the first load of those that sum up a whole history."""
    command = [str(lastword), "serve", "--db", str(path), "--listen", "127.0.0.1:0"]
    environment = {"LASTWORD_HOME": str(path.parent)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        link = next(line.strip() for line in server.stdout if "token=" in line)
        browser = build_opener(HTTPCookieProcessor())

        def fetch(url: str) -> float:
            started = time.perf_counter()
            browser.open(url).read()
            return time.perf_counter() - started

        def longest_wait_beside(slow: str, quick: str) -> tuple[float, float]:
            with ThreadPoolExecutor(1) as pool:
                loading, longest = pool.submit(fetch, slow), 0.0
                while not loading.done():
                    longest = max(longest, fetch(quick))
                return longest, loading.result()

        try:
            fetch(link)
            url = link.partition("/sign-in")[0]
            # Each of these is worked out once, and then kept.
            times = {f"{page}, the first time": fetch(url + page) for page in ["/setups", "/journal"]}
            held_up, first = longest_wait_beside(url + "/evidence", url + "/healthz")
            times |= {"/evidence, the first time": first, "the longest /healthz meanwhile": held_up}
            return times | {page: statistics.median(fetch(url + page) for _ in range(REQUESTS)) for page in pages}
        finally:
            server.terminate()


def growth(lastword: Path, data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.db"), Path(folder, "large.db")
        replay: list[str | Path] = [lastword, "replay", data / OKX_BTC, "--mode", "active", "--db", small]
        subprocess.run(replay, env={"LASTWORD_HOME": folder}, stdout=subprocess.DEVNULL, check=True)
        with closing(sqlite3.connect(small)) as database:
            count, setup = database.execute("SELECT COUNT(*), MAX(id) FROM evaluations").fetchone()
            (order,) = database.execute("SELECT MAX(id) FROM orders").fetchone()
        shutil.copy(small, large)
        multiply(large)
        pages = ["/", "/setups", "/setups?plan=ADJUSTED&outcome=executed", f"/setups/{setup}", "/journal", "/evidence"]
        pages += [f"/positions/{order}", "/markets", "/signals", "/lab", "/condors", "/proposals", "/accounts"]
        print(f"pages, with {count:,} evaluations and with {count * COPIES:,}")
        short, long = (time_pages(lastword, path, pages) for path in [small, large])
        for page, few in short.items():
            many = long[page]
            print(f"  {page}: {few * 1e3:.1f} ms and {many * 1e3:.1f} ms, {many / few:.1f} times as long")
