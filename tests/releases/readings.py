"""What a user can read out of a ledger: every export, and every snapshot at its address."""

import csv
import io

EXPORTS = {
    "export": "markets bets forecasts calls transcripts wakeups resolutions payouts models "
    "strategies windows tape",
    "grid export": "calls models cells calibration",
    "arena export": "board events entries predictions actuals",
}


def table(text):
    reader = csv.DictReader(io.StringIO(text))
    return {"columns": reader.fieldnames, "rows": list(reader)}


def readings(user, client):
    tables = {
        f"{command} {name}": table(user.run(*command.split(), name).out)
        for command, names in EXPORTS.items()
        for name in names.split()
    }
    tables["leaderboard.csv"] = table(client.get("/downloads/leaderboard.csv?all_time=true").text)
    cited = [f"/api/snapshots/{x['address']}" for x in client.get("/api/snapshots").json()["items"]]
    cited += [f"/api/grid/snapshots/{x}" for x in client.get("/api/grid/snapshots").json()["items"]]
    return {"tables": tables, "snapshots": {path: client.get(path).json() for path in cited}}
