"""One store of back-offs, the die's sums, the prices that were asked at, and a sealed grid."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)
OF_MODEL = "FROM calls WHERE model_id = models.id AND purpose = 'fleet'"
BILLED_FAILURE = """status = 'error' AND (charged_usd > 0 OR cost_usd > 0)
    AND COALESCE(error, '') NOT LIKE 'lost: its worker stopped%'"""


def upgrade() -> None:
    _backoffs()
    _spend()
    _wakeups()
    _grid()


def _backoffs() -> None:
    op.rename_table("fetch_pauses", "backoffs")
    op.add_column("backoffs", sa.Column("reason", sa.Text(), nullable=False, server_default=""))
    op.execute(
        """INSERT INTO backoffs ("key", until, reason)
        SELECT 'model/' || id, out_until, COALESCE(out_reason, '')
        FROM models WHERE out_until IS NOT NULL"""
    )
    op.drop_column("models", "out_until")
    op.drop_column("models", "out_reason")


def _spend() -> None:
    for name in ("billed_calls", "answered_calls"):
        op.add_column("models", sa.Column(name, sa.Integer(), nullable=False, server_default="0"))
    op.execute(
        f"UPDATE models SET answered_calls = (SELECT COUNT(*) {OF_MODEL} AND status != 'error')"
    )
    failures = f"{OF_MODEL} AND {BILLED_FAILURE}"
    op.execute(
        f"""UPDATE models SET
        billed_calls = answered_calls + (SELECT COUNT(*) {failures}),
        measured_calls = measured_calls + (SELECT COUNT(cost_usd) {failures}),
        measured_picodollars = measured_picodollars
            + (SELECT COALESCE(SUM(CAST(ROUND(cost_usd * 1e12) AS BIGINT)), 0) {failures})"""
    )
    op.execute(
        "INSERT INTO daily_spend (day, scope, usd) SELECT day, 'search', usd FROM search_spend"
    )
    op.drop_table("search_spend")
    op.add_column("reservations", sa.Column("share", sa.String(), nullable=True))


def _wakeups() -> None:
    """One that is unfinished and has a reply gets the last prices from before that reply."""
    op.add_column("wakeups", sa.Column("asked_at", TIME, nullable=True))
    op.add_column("wakeups", sa.Column("prices", sa.JSON(), nullable=False, server_default="{}"))
    op.execute(
        """UPDATE wakeups SET asked_at =
        (SELECT MAX(time) FROM calls WHERE wakeup = wakeups.id AND status IN ('ok', 'hold'))
        WHERE status IN ('started', 'waiting')"""
    )
    connection = op.get_bind()
    wakeups = sa.Table("wakeups", sa.MetaData(), autoload_with=connection)
    last_price = sa.text(
        """SELECT price FROM (
            SELECT time, 0 AS traded, id, price FROM quotes WHERE market = :market UNION ALL
            SELECT time, 1, id, price_after FROM bets WHERE market = :market
        ) AS seen WHERE time <= (SELECT asked_at FROM wakeups WHERE id = :wakeup)
        ORDER BY time DESC, traded DESC, id DESC LIMIT 1"""
    )
    for row in connection.execute(wakeups.select().where(wakeups.c.asked_at.is_not(None))).all():
        found = {
            x: connection.scalar(last_price, {"market": x, "wakeup": row.id}) for x in row.markets
        }
        prices = {market: price for market, price in found.items() if price is not None}
        connection.execute(wakeups.update().where(wakeups.c.id == row.id).values(prices=prices))


def _grid() -> None:
    """A sealed table needs a serial id, and rows that never change."""
    figures = ("open", "high", "low", "close")
    op.create_table(
        "sealed_candles",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("instrument", sa.String(), nullable=False),
        sa.Column("timeframe", sa.String(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        *(sa.Column(name, sa.Float(), nullable=False) for name in figures),
        sa.Column("volume", sa.Float(), nullable=True),
        sa.UniqueConstraint("instrument", "timeframe", "time"),
    )
    columns = "instrument, timeframe, time, open, high, low, close, volume"
    op.execute(f"INSERT INTO sealed_candles ({columns}) SELECT {columns} FROM grid_candles")
    op.drop_table("grid_candles")
    op.rename_table("sealed_candles", "grid_candles")
    [unique] = sa.inspect(op.get_bind()).get_unique_constraints("grid_forecasts")
    # SQLite's constraint has no name to drop it by, until a convention gives it one.
    with op.batch_alter_table("grid_forecasts", naming_convention={"uq": "pair"}) as table:
        table.drop_constraint(unique["name"] or "pair", type_="unique")
        table.drop_column("cost_usd")
        table.create_index("ix_grid_forecasts_question", ["question_id", "model_id"])
