"""Record what each record is a record of: its wordings, its rules, and who really answered."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)
# Windows held digests of their sizing and calibration, and now hold the values. These are the
# digests of the defaults. Under any other, the next run takes the values that it finds.
DEFAULT_RULES: dict[str, dict[str, Any]] = {
    "bf0ec118e16a": {
        "sizing.kelly_fraction": 0.25,
        "sizing.min_edge": 0.03,
        "sizing.min_stake": 1.0,
        "sizing.market_cap": 0.05,
        "sizing.group_cap": 0.15,
        "sizing.min_open_price": 0.02,
        "sizing.max_open_price": 0.98,
        "sizing.same_view": 0.01,
        "exchange.liquidity": 1000.0,
    },
    "a59d630796d7": {
        "calibration.enabled": True,
        "calibration.min_markets": 30,
        "calibration.blend_markets": 100.0,
        "calibration.share_while_new": False,
    },
    "0950e1131671": {
        "wakeup.show_price": True,
        "wakeup.allow_hold": True,
        "wakeup.reason_chars": 300,
        "wakeup.notes_chars": 600,
    },
}


def upgrade() -> None:
    _add_tables()
    op.add_column("markets", sa.Column("joined_group", sa.String(), nullable=True))
    op.add_column("calls", sa.Column("served", sa.Text(), nullable=True))
    op.add_column("windows", sa.Column("changed", sa.JSON(), nullable=False, server_default="[]"))
    _replace_unique("panel_answers", ["market", "model_id", "wakeup"])
    _replace_unique("models", [])
    for column in (
        sa.Column("setup", sa.String(), nullable=True),
        sa.Column("served", sa.Text(), nullable=True),
        sa.Column("served_since", TIME, nullable=True),
        sa.Column("substitute", sa.Text(), nullable=True),
        sa.Column("superseded", sa.Boolean(), nullable=False, server_default=sa.false()),
    ):
        op.add_column("models", column)
    _spell_out_rules()
    _exclude_drafters()


def _add_tables() -> None:
    op.create_table(
        "wordings",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("market", sa.String(), sa.ForeignKey("markets.id"), nullable=False, index=True),
        sa.Column("replaced_at", TIME, nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("meaning_changed", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "exclusions",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("time", TIME, nullable=False),
        sa.Column("market", sa.String(), sa.ForeignKey("markets.id"), nullable=False),
        sa.Column("wakeup", sa.String(), sa.ForeignKey("wakeups.id"), nullable=False),
        sa.Column("model_id", sa.Integer(), sa.ForeignKey("models.id"), nullable=True),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Index("ix_exclusions_answer", "market", "wakeup"),
    )


def _replace_unique(name: str, columns: list[str]) -> None:
    [unique] = sa.inspect(op.get_bind()).get_unique_constraints(name)
    # SQLite's constraint has no name to drop it by, until a convention gives it one.
    with op.batch_alter_table(name, naming_convention={"uq": "unnamed"}) as table:
        table.drop_constraint(unique["name"] or "unnamed", type_="unique")
        if columns:
            table.create_unique_constraint(f"uq_{name}", columns)


def _spell_out_rules() -> None:
    windows = sa.table("windows", sa.column("id"), sa.column("rules", sa.JSON()))
    for number, digests in op.get_bind().execute(sa.select(windows)).all():
        rules = {name: digest for name, digest in digests.items() if name == "the prompt"}
        for digest in digests.values():
            rules |= DEFAULT_RULES.get(digest, {})
        op.execute(windows.update().where(windows.c.id == number).values(rules=rules))


def _exclude_drafters() -> None:
    """Exclude each stored answer to a news question for which its drafter was called."""
    questions = sa.table("questions", sa.column("market"), sa.column("terms", sa.JSON()))
    insert = sa.text(
        """
        INSERT INTO exclusions (time, market, wakeup, model_id, reason)
        SELECT :now, :market, answers.wakeup, answers.model_id, 'drafter'
        FROM (
            SELECT wakeup, model_id, 'wakeup/' || wakeup AS attempt
            FROM forecasts WHERE market = :market
            UNION SELECT wakeup, model_id, attempt FROM panel_answers WHERE market = :market
        ) AS answers
        WHERE EXISTS (
            SELECT 1 FROM calls JOIN models ON models.id = calls.model_id
            WHERE calls.wakeup = answers.wakeup
            AND substr(calls.key || '/', 1, length(attempt) + 1) = attempt || '/'
            AND litellm_id IN (SELECT litellm_id FROM models WHERE name = :drafter)
        )
        ORDER BY answers.wakeup, answers.model_id
        """
    ).bindparams(sa.bindparam("now", datetime.now(UTC), TIME))
    connection = op.get_bind()
    for market, found in connection.execute(sa.select(questions).order_by("market")).all():
        if drafter := found.get("drafted_by"):
            connection.execute(insert, {"market": market, "drafter": drafter})
