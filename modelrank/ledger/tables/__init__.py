"""The ledger's tables, declared as SQLModel classes with one module for each subject.

The core tables are exported here: `roster` (entrants and strategies), `exchange` (markets and
bets), `wakeups` (what was asked and forecast) and `spend` (calls and their cost). Import any other
table from its own module. `columns` has the shared column types, and `seal` the `@sealed` decorator
for tables whose rows must never change. Start with `exchange` and `wakeups`.
"""

# Everything that is imported here is meant to be imported from here.
# ruff: noqa: F401
# mypy: implicit-reexport

from modelrank.ledger.tables.exchange import Bet, Market, Payout, Position, Quote, Resolution
from modelrank.ledger.tables.roster import Health, MandateVersion, Meta, Model, Strategy, Window
from modelrank.ledger.tables.spend import Call, DailySpend, Reservation
from modelrank.ledger.tables.wakeups import UNFINISHED, Assignment, Forecast, Wakeup
