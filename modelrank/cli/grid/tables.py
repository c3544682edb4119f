"""Prints the reports of the price grid, the benchmark on crypto charts, in the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from modelrank.cli.shared import show, show_table, tell
from modelrank.display.formats import figure, ranks
from modelrank.grid import columns

if TYPE_CHECKING:
    from modelrank.grid.outlook import OutlookReading
    from modelrank.grid.questions import QuestionRecord
    from modelrank.grid.rates import Rate
    from modelrank.grid.report import CalibrationReport, GridReport
    from modelrank.grid.standings import GridStanding, References

PERCENT, POINTS = ".1%", "+.1f"


def rate(found: "Rate", form: str = PERCENT, *, n: bool = True) -> str:
    """Formats a rate with its interval and sample size, such as "52.1% (48.0 to 56.2) n=600"."""
    if found.value is None:
        return "n/a"
    ends = " to ".join(figure(end, form).rstrip("%") for end in found.interval or ())
    return f"{figure(found.value, form)} ({ends})" + (f" n={found.n:,}" if n else "")


def print_heading(report: "GridReport") -> None:
    since = f"from {report.start:%Y-%m-%d %H:%M} " if report.start else ""
    subject, replay = report.instrument or "All instruments", ", in a replay" * report.replay
    timed = "asked" if report.by_slot else "due"
    show(f"{subject}: calls {timed} {since}up to {report.end:%Y-%m-%d %H:%M} UTC{replay}.")
    show()
    for line in report.waiting:
        tell(line)


def print_standings(
    models: Sequence["GridStanding"], references: "References", bank: dict[str, float]
) -> None:
    if not models:
        show("No call has fallen due yet.")
        return
    money = columns.PROFIT, columns.BANK, columns.SPEND, columns.HITS_PER_USD
    rows = [
        [row.model, ranks(row.rank_range), figure(row.accuracy.n), rate(row.accuracy, n=False)]
        + [column.text(vars(row) | {"bank": bank[row.model]}) for column in money]
        for row in models
    ]
    baselines = {"(always long)": references.always_long, "(coin flip)": references.coin_flip}
    rows += [[name, "", figure(found.n), rate(found, n=False)] for name, found in baselines.items()]
    show_table(("Model", "Rank", "n", f"{columns.ACCURACY} (95%)", *money), rows)
    show()
    plain = columns.BRIER, columns.BOTH_TOUCHED, *columns.NOT_TRADED
    rows = [[s.model, rate(s.calibration_gap, POINTS), *(c.text(s) for c in plain)] for s in models]
    show_table(("Model", f"{columns.GAP} (95%)", *plain), rows)


def print_outlook(report: "GridReport") -> None:
    """Prints what the models together expect, for each horizon and each timeframe of candles."""
    headings = "Cell", "Mood", "Council", "Slot", "n", "Sent", "Cons", "Move", "Conv", "Dis"
    rows = ([f"{c.horizon} on {c.timeframe}", *_reading(c.outlook)] for c in report.cells)
    show_table(headings, rows, left=4)
    show("Sentiment, Consensus, expected Move, Conviction and Disagreement, from n votes.")


def _reading(reading: "OutlookReading | None") -> list[str]:
    if reading is None:
        return ["no votes", "", "", "0"]
    move = "n/a" if reading.expected_move is None else f"{reading.expected_move:,.2f}%"
    return [
        *(reading.mood, reading.smart_consensus, f"{reading.slot:%m-%d %H}h", str(reading.n)),
        *(f"{reading.sentiment:+.0f}", f"{reading.consensus:.0f}", move),
        *(f"{reading.conviction:.0f}", f"{reading.disagreement:.0f}"),
    ]


def print_cells(report: "GridReport") -> None:
    rows = (
        [f"{c.horizon} on {c.timeframe}", rate(c.accuracy), *map(rate, vars(c.references).values())]
        for c in report.cells
    )
    show_table(("Cell", "The panel (95%)", "Always long", "Coin flip"), rows)


def print_council(report: "GridReport") -> None:
    """Prints the accuracy of the models' combined votes beside that of the best single model."""
    rows: list[list[object]] = []
    for cell in report.cells:
        council = cell.council
        name, spread = f"{cell.horizon} on {cell.timeframe}", rate(council.spread, POINTS, n=False)
        rows += [
            [name, "Smart Consensus", rate(council.smart), spread, council.settled_days],
            ["", "Simple majority", rate(council.majority)],
            ["", f"Best: {council.best_model or 'n/a'}", rate(council.best)],
        ]
    show_table(("Cell", "Who", "Accuracy (95%)", "Spread to best", "Settled days"), rows, left=2)


def print_calibration(found: "CalibrationReport") -> None:
    subjects = [found.panel, *found.models, *found.instruments]
    show_table(
        ("", "Gap in points (95%)", "Discrimination", "Brier"),
        (
            [s.name, rate(s.gap, POINTS), rate(s.discrimination, POINTS), rate(s.brier, ".3f")]
            for s in subjects
        ),
    )
    show()
    parts = ([s.name, *(f"{x:.4f}" for x in vars(s.parts).values())] for s in subjects if s.parts)
    show_table(("Brier score of", "Reliability", "Resolution", "Uncertainty", "Remainder"), parts)
    show()
    rows = []
    for subject in subjects:
        bins: list[tuple[str, float | None, Rate]] = [("below 50", None, subject.below_50)]
        bins += [(f"{b.low} to {b.high}", b.confidence, b.accuracy) for b in subject.buckets]
        rows += [
            [subject.name, label, figure(said, ".1f"), rate(came)]
            for label, said, came in bins
            if came.n
        ]
    show_table(("", "Confidence", "Mean", "Accuracy (95%)"), rows, left=2)


def print_question(question: "QuestionRecord") -> None:
    show(
        f"Question {question.id}: {question.instrument}, {question.horizon} on {question.timeframe}"
    )
    show(f"\n{question.payload}")
    for answer in question.answers:
        outcome = answer["error"] or answer["state"]
        if answer["exit"]:
            outcome = f"{'hit' if answer['hit'] else 'miss'}; closed at {answer['exit']}"
            outcome += f" for {answer['profit']:+,.2f}"
        show(f"\n--- {answer['model']} ({answer['status']}: {outcome})")
        if answer["target_price"] is not None:
            show(", ".join(f"{x.heading} {x.text(answer)}" for x in columns.PRICES))
        if answer["reply"] is not None:
            show(answer["reply"])


def print_board(report: "GridReport") -> None:
    print_standings(report.models, report.references, report.banks)
    if report.open_forecasts:
        show(f"\nForecasts still open: {report.open_forecasts:,}.")


def print_all(report: "GridReport") -> None:
    print_heading(report)
    print_outlook(report)
    show()
    print_board(report)
