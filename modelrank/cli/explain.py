"""Defines `modelrank explain`, which prints everything that happened in one wakeup."""

from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.parts import quote, show_parts
from modelrank.cli.shared import AsJson, now, reading, show, show_json
from modelrank.display.formats import dollars, figure

if TYPE_CHECKING:
    from modelrank.ledger.tables import Call
    from modelrank.operations.explain import Story

app = typer.Typer()


@app.command()
def explain(
    context: typer.Context,
    wakeup: Annotated[
        str | None,
        typer.Argument(help="A wakeup's id, or a strategy's for its latest. Default: the latest."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Follow one wakeup from the roll, through prompt and reply, to each stake or its lack."""
    from modelrank.operations.explain import read_story, unanswered_call

    with reading(context) as session:
        story = read_story(session, wakeup)
        unanswered = unanswered_call(session, story.wakeup.id, now())
    if as_json:
        show_json(story)
        return
    row = story.wakeup
    show(f"Wakeup {row.id} of {row.strategy} at {row.time:%Y-%m-%dT%H:%M:%SZ}: {row.status}")
    if row.error:
        quote(row.error)
    _roll(story)
    _calls(story)
    if unanswered:
        show(f"\n{unanswered}")
    for market in row.markets:
        _market(story, market)
    if row.notes:
        show("\nNotes for next time")
        quote(row.notes)
    for seat in story.panel_parts:
        show(f"\nOn the panel: {story.names[seat.model_id]}, {dollars(seat.cost_usd)} in all")
        show_parts(seat.parts)


def _roll(story: "Story") -> None:
    """Prints the random number that chose the model, and each model's share of the range 0 to 1."""
    roll, weights = story.wakeup.roll, story.wakeup.weights
    if roll is None:
        show(f"\nNo roll: {f'{story.model} was recorded' if story.model else 'no model is used'}.")
        return
    show(f"\nThe die rolled {roll:.4f}, which is {story.model}")
    start, total = 0.0, sum(weights.values())
    for name, weight in sorted(weights.items()):
        show(
            f"  {start / total:.4f} to {(start + weight) / total:.4f}  {name}, weight {weight:.3g}"
        )
        start += weight


def _calls(story: "Story") -> None:
    from modelrank.entrants.parts import is_talk

    talks = [call for call in story.calls if is_talk(call)]
    shown: list[dict[str, object]] = []
    for number, call in enumerate(talks, 1):
        is_own = call.model_id == story.wakeup.model_id
        title = f"Call {number}" + ("" if is_own else f", to {story.names[call.model_id or 0]}")
        _call(title, call, story.costs[call.id], shown)
        shown += call.prompt
    show_parts(story.parts)
    if len(story.calls) > 1:
        show(f"\nIn all: {dollars(story.costs.of(story.calls))}")


def _call(title: str, call: "Call", usd: float | None, shown: list[dict[str, object]]) -> None:
    """Prints one call's cost, prompt and reply, leaving out the messages already `shown`.

    `usd` is the amount that counts as spent, which is printed if the call's own cost is unknown.
    """
    cost = f"{dollars(call.cost_usd)} ({call.cost_source})" if call.cost_source else "cost unknown"
    if call.cost_usd is None and usd:
        cost += f", counted as {dollars(usd)}"
    tokens = f"{figure(call.input_tokens)} tokens in, {figure(call.output_tokens)} out"
    show(f"\n{title}: {call.status}, {tokens}, {figure(call.latency_seconds, '.1f')} s, {cost}")
    for message in call.prompt:
        if message not in shown:
            show(f"  Prompt ({message.get('role')})")
            quote(message.get("content"))
    for title, text in (("Reply", call.reply), ("Error", call.error)):
        if text is not None:
            show(f"  {title}")
            quote(text)


def _market(story: "Story", market: str) -> None:
    show(f"\nMarket {market}")
    quote(story.questions.get(market, ""))
    said = [
        f"{name} {answer.status if answer.probability is None else f'{answer.probability:.1%}'}"
        for name, answers in story.panel.items()
        for answer in answers
        if answer.market == market
    ]
    if said:
        show(f"  Panel: {', '.join(said)}")
    view = next((f for f in story.forecasts if f.market == market), None)
    if view is None:
        show(f"  No forecast and no stake: the wakeup's status is {story.wakeup.status}")
        return
    show(f"  Price {view.price:.1%}, raw {view.raw:.1%}, calibrated {view.calibrated:.1%}")
    if view.reason:
        quote(view.reason)
    if not view.stake:
        show(f"  No stake: {view.rule}")
        return
    show(f"  Stake {view.stake:,.2f} of a bankroll of {view.bankroll:,.0f}, set by: {view.rule}")
    for bet in (bet for bet in story.bets if bet.market == market):
        show(
            f"  Bet {bet.id}: {bet.shares:,.2f} {bet.side} shares for {bet.stake:,.2f}, "
            f"moving the price from {bet.price_before:.1%} to {bet.price_after:.1%}"
        )
