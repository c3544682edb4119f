"""What a user can read out of a ledger: every export, and every snapshot at its address."""

import csv
import io

FIRST_EXPORTS = {
    "export": "markets bets forecasts calls transcripts wakeups resolutions payouts models "
    "strategies windows tape",
    "grid export": "calls models cells calibration",
    "arena export": "board events entries predictions actuals",
}
ADDED_IN_FORMAT_2 = " answers events event-answers submissions"
# The tables that each format's release could export, by command.
EXPORTS = {
    1: FIRST_EXPORTS,
    2: FIRST_EXPORTS | {"export": FIRST_EXPORTS["export"] + ADDED_IN_FORMAT_2},
}


def table(text):
    reader = csv.DictReader(io.StringIO(text))
    return {"columns": reader.fieldnames, "rows": list(reader)}


def readings(user, client, exports):
    tables = {
        f"{command} {name}": table(user.run(*command.split(), name).out)
        for command, names in exports.items()
        for name in names.split()
    }
    tables["leaderboard.csv"] = table(client.get("/downloads/leaderboard.csv?all_time=true").text)
    cited = [f"/api/snapshots/{x['address']}" for x in client.get("/api/snapshots").json()["items"]]
    cited += [f"/api/grid/snapshots/{x}" for x in client.get("/api/grid/snapshots").json()["items"]]
    return {"tables": tables, "snapshots": {path: client.get(path).json() for path in cited}}
