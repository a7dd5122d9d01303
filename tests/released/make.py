"""Makes the database that stands for a storage format, and records what the API says of it. Its prices are simulated.

Usage: python make.py LASTWORD format-N
"""

import gzip
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

PASSWORD = "correct horse battery"


def random_walk() -> str:
    dice, price, rows = random.Random(3), 2_000.0, ["timestamp,open,high,low,close"]
    for index in range(1_500):
        prices = [price := price * (1 + dice.uniform(-0.002, 0.002)) for _ in range(12)]
        cells = [f"{value:.2f}" for value in [prices[0], max(prices), min(prices), price]]
        rows.append(",".join([str(1_735_689_600 + 900 * index), *cells]))
    return "\n".join(rows) + "\n"


def use_the_service(url: str) -> dict[str, Any]:
    """Takes a condor through its whole life, and returns every answer that does not depend on the time."""
    token = ""

    def call(path: str, body: object = None, method: str | None = None) -> Any:
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        headers["accept"] = "application/json, text/event-stream"
        data = None if body is None else json.dumps(body).encode()
        with urlopen(Request(url + path, data, headers, method=method)) as reply:
            return json.load(reply)

    def tool(tool: str, /, **arguments: object) -> Any:
        params = {"name": tool, "arguments": arguments}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        return call("/mcp?account=paper", request)["result"]["structuredContent"]

    def trade(**arguments: object) -> Any:
        return tool("trade", action="confirm", proposal_id=tool("trade", **arguments)["id"])

    token = call("/auth/sign-in", {"name": "alice", "password": PASSWORD})["token"]
    call("/v1/tokens", {"account": "paper"})
    run = tool("optimize_iron_condors", ticker="SIM")["run_id"]
    strategy = tool("save_strategy", run_id=run, rank=1, name="monthly")["saved_strategy_id"]
    candidate = tool("find_iron_condors", ticker="SIM", saved_strategy_id=strategy)["candidates"][0]
    order = trade(action="propose_entry", ticker="SIM", candidate=candidate, qty=1)
    position = call(f"/v1/orders/{order['id']}")["position_id"]
    trade(action="propose_roll", position_id=position, intent="full_roll")
    trade(action="propose_exit", position_id=position)
    call("/v1/accounts/paper", {"autonomy": "approval", "limits": {"exit_at_dte": 21}}, "PATCH")
    # Time for the reconciler to end any entry that the replay left working.
    time.sleep(10)
    paths = ["setups", "planner/report", "planner/mode", "orders", "proposals", "accounts", "users"]
    paths += [f"trails/{position}", f"positions/{position}"]
    paths += [f"setups/{setup['id']}/timeline" for setup in call("/v1/setups")["setups"]]
    routes = {f"/v1/{path}": call(f"/v1/{path}") for path in paths}
    # These are worded afresh each time, and are not stored.
    del routes["/v1/planner/report"]["explanation"], routes["/v1/planner/report"]["notes"]
    return routes


def main(lastword: Path, name: str, home: Path) -> None:
    environment, database = {"LASTWORD_HOME": str(home)}, home / "lastword.db"

    def run(line: str) -> str:
        return subprocess.check_output([lastword, *line.split()], cwd=home, env=environment, input=PASSWORD, text=True)

    (home / "sim.csv").write_text(random_walk())
    run("replay sim.csv --mode active --db run.db")
    (home / "run.db").rename(database)
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute("UPDATE meta SET value = 'live' WHERE key = 'purpose'")
    run("user add alice")
    command = [str(lastword), "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            routes = use_the_service(server.stdout.readline().split()[-1])
        finally:
            server.terminate()
    answers = json.dumps({"anchor": json.loads(run("audit verify --json"))["hash"], "routes": routes})
    for extension, content in [("db", database.read_bytes()), ("json", answers.encode())]:
        Path(__file__).with_name(f"{name}.{extension}.gz").write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), sys.argv[2], Path(folder))
