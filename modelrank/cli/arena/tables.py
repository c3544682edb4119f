"""Prints the rankings, events and predictions of the arena, a benchmark on scheduled events."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from modelrank.arena import columns
from modelrank.arena.columns import written, written_score
from modelrank.cli.shared import show, show_table
from modelrank.config.clock import iso
from modelrank.display.columns import Column
from modelrank.display.formats import dollars, figure, ranks, span

if TYPE_CHECKING:
    from modelrank.arena.board import ArenaBoard
    from modelrank.arena.catalysts import Catalyst
    from modelrank.arena.events import CatalystEvent
    from modelrank.arena.predicting import ArenaReport
    from modelrank.arena.record import EventResult
    from modelrank.arena.standings import ArenaStanding
    from modelrank.arena.transcripts import Transcript
    from modelrank.config.arena import Arena

HERDS_SHOWN = 10


def _show_standings(rows: Sequence["ArenaStanding"], *more: Column) -> None:
    score, plain = columns.SCORE, (columns.MISSED, *more)
    cells = (
        [row.model, ranks(row.rank_range), score.text(row), span(row.interval)]
        + [f"{row.correct}/{row.resolved}"]
        + [column.text(row) for column in plain]
        for row in rows
    )
    show_table(("Model", "Rank", score, "95%", columns.CORRECT, *plain), cells)


def print_standings(rows: Sequence["ArenaStanding"], shared: int) -> None:
    """Prints the ranking, with each model's score on the `shared` events that all models had."""
    _show_standings(rows, replace(columns.SHARED, heading=f"On {shared} shared"))


def print_board(board: "ArenaBoard") -> None:
    if not board.models:
        return show("No model has been asked yet. `modelrank arena events` shows what is coming.")
    show(f"Events: {board.events:,}, of which {board.resolved:,} scored.\n")
    _show_standings(board.models, columns.FAILED, columns.SECONDS, columns.TOKENS, columns.COST)
    show("A failed event scores 0; a missed one was not asked. Secs and tokens are per answer.")
    _print_leads(board)
    if board.confidence:
        show("\nDoes confidence track score?")
        rows = (
            [
                *(c.model, c.verdict, c.fields, f"{c.confidence:.0f}", f"{c.score:.0f}"),
                *(figure(c.slope, "+.2f"), span(c.interval, "+.2f")),
            ]
            for c in board.confidence
        )
        show_table(("Model", "Tracks", "Fields", "Confidence", "Score", "Slope", "95%"), rows, 2)
    return _print_herding(board)


def _print_leads(board: "ArenaBoard") -> None:
    """Prints each model's lead over the model that is ranked next below it."""
    names = [row.model for row in board.models]
    if next_ones := [p for p in board.pairs if names.index(p.other) == names.index(p.model) + 1]:
        show("\nEach against the next, on the events that both had:")
        rows = (
            (p.model, p.other, p.events, f"{p.lead:+.1f}", span(p.interval, "+.1f"))
            for p in next_ones
        )
        show_table(("Model", "Against", "Events", "Lead", "95%"), rows, left=2)


def _print_herding(board: "ArenaBoard") -> None:
    """Prints the fields on which the models herded, which means that all erred in the same way."""
    found = board.herding
    if found.fields:
        show(
            f"\nHerding: all missed on one side in {found.numeric_herds} of "
            f"{found.numeric_fields} numeric fields; chance would give {found.by_chance:.1f}."
        )
    if found.herds:
        rows = (
            (h.event, h.field, h.side, h.models, written(h.median), written(h.actual))
            for h in found.herds[:HERDS_SHOWN]
        )
        show_table(("Event", "Field", "Side", "Models", "Median", "Actual"), rows, left=3)


def print_events(results: Sequence["EventResult"]) -> None:
    if not results:
        return show("There are no events. Add one with `modelrank arena add` or `arena import`.")
    rows = []
    for result in results:
        due = result.status in ("awaiting", "partial")
        lacking = ", ".join(each.name for each in result.fields if due and each.actual is None)
        answered = sum(entry.status == "ok" for entry in result.predictions)
        answers = f"{answered}/{len(result.predictions)}"
        rows.append((result.id, result.type, iso(result.time), result.status, answers, lacking))
    return show_table(("Event", "Type", "Time", "Status", "Answers", "Lacks"), rows, left=6)


def print_event_added(event: "CatalystEvent", done: str, rules: "Arena") -> None:
    show(f"{event.id}: {done}, at {iso(event.time)}.")
    show(f"Fields: {', '.join(spec.name for spec in event.fields)}.")
    if rules.enabled:
        show(
            f"`modelrank run` asks the panel from {rules.lead_hours:g} hours before; "
            f"`modelrank arena predict {event.id}` asks now."
        )


def print_reports(reports: Iterable["ArenaReport"]) -> list["ArenaReport"]:
    """Prints the outcome of each prediction as it arrives, and returns all of the reports."""
    printed = []
    for report in reports:
        state = "locked" if report.status == "ok" else f"{report.status}: {report.reason}"
        show(f"{report.event} {report.model}: {state}")
        printed.append(report)
    return printed


def print_result(result: "EventResult") -> None:
    """Prints one event, with every model's prediction of each field and the actual values."""
    show(f"{result.title}\n{result.id}, {result.type}, {iso(result.time)}, {result.status}")
    for change in result.changes:
        show(f"{iso(change.time)}: {change.what}.")
    if result.predictions:
        show()
        rows: Iterable[Sequence[object]] = (
            [
                *(e.model, e.status, e.search or "", e.reasoning or "", e.searches),
                *(written_score(e.score), figure(e.seconds), dollars(e.cost_usd)),
            ]
            for e in result.predictions
        )
        headings = "Model", "Status", "Search", "Reasoning", "Searches", "Score", "Secs", "Cost"
        show_table(headings, rows, left=4)
    for entry in result.predictions:
        if entry.reason:
            show(f"{entry.model}: {entry.reason}")
    for place, question in enumerate(result.fields):
        kind = f"{question.unit}, scale {question.scale:g}" if question.scale else None
        actual = "no actual" if question.actual is None else f"actual {written(question.actual)}"
        show(f"\n{question.name} ({kind or ', '.join(question.choices)}): {actual}")
        answers = [(e.model, e.answers[place]) for e in result.predictions if e.status == "ok"]
        rows = [
            (
                f"  {model}",
                written(a.predicted),
                figure(a.confidence),
                written_score(a.score),
            )
            for model, a in answers
        ]
        if rows:
            show_table(("", "Predicted", "Confidence", "Score"), rows)
    if result.actuals:
        show()
        rows = (
            (a.field, written(a.value) + " (replaced)" * (not a.current), f"{a.time:%F}", a.source)
            for a in result.actuals
        )
        show_table(("Actual", "Value", "Entered", "Source"), rows, left=4)


def print_transcript(found: "Transcript") -> None:
    """Prints one prediction's whole record: its rationale, scoring, searches and calls."""
    entry = found.prediction
    score = written_score(entry.score)
    show(f"{entry.model} on {found.event}: {entry.status}, score {score}")
    show(f"Locked at {iso(entry.time) if entry.time else 'n/a'}; seal {found.seal or 'pending'}")
    show(" ".join([f"Search: {entry.search}. Reasoning: {entry.reasoning}.", *entry.notes]))
    show(f"\nRationale\n{found.rationale or entry.reason}\n\nScoring")
    for name, working in found.arithmetic.items():
        show(f"  {name}: {working}")
    show(f"\nSearches: {entry.searches}")
    for search in found.searches:
        failed = f" (failed: {search['error']})" if search.get("error") else ""
        show(f"  Round {search['round']}: {search['query'] or 'pages cited'}{failed}")
        for page in search["results"]:
            show(f"    {page['url']}")
    for number, turn in enumerate(found.turns, 1):
        show(f"\nCall {number}: {turn.status}, {dollars(turn.cost_usd)}")
        for message in turn.sent:
            if message["role"] != "tool":
                show(f"[{message['role']}] {message['content']}")
        show(f"[reply] {turn.error if turn.reply is None else turn.reply}")


def print_types(types: Mapping[str, "Catalyst"]) -> None:
    for name, catalyst in types.items():
        for variant in catalyst.variants or (None,):
            details = f"; details: {', '.join(catalyst.details)}" * bool(catalyst.details)
            show(f"{variant or name} ({catalyst.title}{details})")
            rows = (
                (
                    f"  {spec.name}",
                    spec.unit or ", ".join(spec.choices) or f"one of its {spec.choices_from}",
                    spec.source.feed if spec.source else "by hand",
                    f"{spec.scale:g}" if spec.scale else "",
                )
                for spec in catalyst.fields_of(variant)
            )
            show_table(("  Field", "Unit or choices", "Actual", "Scale"), rows, left=3)
            show()
