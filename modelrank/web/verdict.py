"""The board in a sentence: who leads, and how sure that is."""

from dataclasses import dataclass

from modelrank.display.formats import compact, count
from modelrank.leaderboard.detail import Json

MAX_NAMES = 4


@dataclass(frozen=True)
class Verdict:
    """`sure` only where a leader is named."""

    headline: str
    reason: str
    sure: bool = False


def verdict(board: Json) -> Verdict:
    rows = board["models"]
    rated = [row for row in rows if row["resolved_per_usd"] is not None]
    if all(row["too_early"] for row in rows):
        return _too_early(rows, board["min_groups"])
    if not rated:
        return Verdict("No ranking", "No model has a known cost above zero to divide profit by.")
    top = rated[0]
    if len(rated) == 1:
        return Verdict(f"{top['model']} has no rival", f"It alone has a ratio. It {_earned(top)}.")
    if board["leader"]:
        reason = f"It {_earned(top)}, and is ahead of every other model by more than chance."
        caution = " Even so, it has made no profit." if top["resolved"] <= 0 else ""
        return Verdict(f"{top['model']} leads", reason + caution, sure=True)
    rivals = [row["model"] for row in rated[1:] if row["rank_range"][0] == 1]
    doubt = f"{_names(rivals)} may be as good or better" if rivals else "its lead is not certain"
    thin = " Its record is too short to rank." if top["too_early"] else ""
    return Verdict("No clear leader", f"{top['model']} {_earned(top)}, but {doubt}.{thin}")


def _too_early(rows: list[Json], min_groups: int) -> Verdict:
    furthest = max(rows, key=lambda row: row["resolved_groups"])
    reason = f"A rank needs results on {count(min_groups, 'resolved group')} of related markets. "
    if furthest["resolved_groups"]:
        reason += f"The longest record, that of {furthest['model']}, needs about "
        return Verdict("Too early to say", f"{reason}{furthest['groups_needed']:,} more.")
    return Verdict("Too early to say", f"{reason}None has resolved yet.")


def _earned(row: Json) -> str:
    ends = row["intervals"].get("resolved_per_usd")
    doubt = f" (95% interval {compact(ends[0])} to {compact(ends[1])})" if ends else ""
    return f"stands at {compact(row['resolved_per_usd'])} mana per dollar{doubt}"


def _names(names: list[str]) -> str:
    if len(names) > MAX_NAMES:
        return f"{len(names)} other models"
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
