"""Defines `modelrank explain`, which prints all that happened in a wakeup (a strategy's turn).

The `try` commands use its `show_parts` too, to print how an answer was put together.
"""

from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.home import reading
from modelrank.cli.shared import AsJson, now, quote, show, show_json
from modelrank.display.formats import count, dollars, figure

if TYPE_CHECKING:
    from modelrank.entrants.parts import Parts
    from modelrank.ledger.tables import Call
    from modelrank.operations.explain import WakeupExplanation

app = typer.Typer()


@app.command()
def explain(
    wakeup: Annotated[
        str | None,
        typer.Argument(help="A wakeup's id, or a strategy's for its latest. Default: the latest."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Follow one turn of a strategy: the model drawn, its prompt and reply, and any bets."""
    from modelrank.operations.explain import read_explanation, unanswered_call

    with reading() as session:
        explanation = read_explanation(session, wakeup)
        unanswered = unanswered_call(session, explanation.wakeup.id, now())
    if as_json:
        show_json(explanation)
        return
    row = explanation.wakeup
    show(f"Wakeup {row.id} of {row.strategy} at {row.time:%Y-%m-%dT%H:%M:%SZ}: {row.status}")
    if row.error:
        quote(row.error)
    _roll(explanation)
    _calls(explanation)
    if unanswered:
        show(f"\n{unanswered}")
    for market in row.markets:
        _market(explanation, market)
    if row.notes:
        show("\nNotes for next time")
        quote(row.notes)
    for seat in explanation.panel_parts:
        show(f"\nOn the panel: {explanation.names[seat.model_id]}, {dollars(seat.cost_usd)} in all")
        show_parts(seat.parts)


def _roll(explanation: "WakeupExplanation") -> None:
    """Prints the random number that chose the model, and each model's share of the range 0 to 1."""
    from modelrank.router.die import faces

    roll, weights = explanation.wakeup.roll, explanation.wakeup.weights
    if roll is None:
        why = f"{explanation.model} was recorded" if explanation.model else "no model is used"
        show(f"\nNo roll: {why}.")
        return
    show(f"\nThe die rolled {roll:.4f}, which is {explanation.model}")
    for face in faces(weights):
        show(f"  {face.start:.4f} to {face.end:.4f}  {face.name}, weight {face.weight:.3g}")


def _calls(explanation: "WakeupExplanation") -> None:
    from modelrank.entrants.parts import is_talk

    talks = [call for call in explanation.calls if is_talk(call)]
    shown: list[dict[str, object]] = []
    for number, call in enumerate(talks, 1):
        is_own = call.model_id == explanation.wakeup.model_id
        title = f"Call {number}" + (
            "" if is_own else f", to {explanation.names[call.model_id or 0]}"
        )
        _call(title, call, explanation.costs[call.id], shown)
        shown += call.prompt
    show_parts(explanation.parts)
    if len(explanation.calls) > 1:
        show(f"\nIn all: {dollars(explanation.costs.of(explanation.calls))}")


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


def _market(explanation: "WakeupExplanation", market: str) -> None:
    show(f"\nMarket {market}")
    quote(explanation.questions.get(market, ""))
    said = [
        f"{name} {answer.status if answer.probability is None else f'{answer.probability:.1%}'}"
        for name, answers in explanation.panel.items()
        for answer in answers
        if answer.market == market
    ]
    if said:
        show(f"  Panel: {', '.join(said)}")
    view = next((f for f in explanation.forecasts if f.market == market), None)
    if view is None:
        show(f"  No forecast and no stake: the wakeup's status is {explanation.wakeup.status}")
        return
    show(f"  Price {view.price:.1%}, raw {view.raw:.1%}, calibrated {view.calibrated:.1%}")
    if view.reason:
        quote(view.reason)
    if not view.stake:
        show(f"  No stake: {view.rule}")
        return
    show(f"  Stake {view.stake:,.2f} of a bankroll of {view.bankroll:,.0f}, set by: {view.rule}")
    for bet in (bet for bet in explanation.bets if bet.market == market):
        show(
            f"  Bet {bet.id}: {bet.shares:,.2f} {bet.side} shares for {bet.stake:,.2f}, "
            f"moving the price from {bet.price_before:.1%} to {bet.price_after:.1%}"
        )


def show_parts(parts: "Parts") -> None:
    """Prints the forecasts of each member of an ensemble, and every search or page looked up."""
    from modelrank.entrants.parts import written

    for member in parts.members:
        show(
            f"\nMember {member.number}, {member.model}: {member.status}, {dollars(member.cost_usd)}"
        )
        for forecast in member.forecasts:
            quote(f"{forecast['id']}: {written(forecast)}. {forecast['reason']}")
        if member.error:
            quote(member.error)
    for lookup in parts.lookups:
        whose = f" by member {lookup.member}" if len(parts.members) > 1 else ""
        found = count(len(lookup.results), "result")
        show(f"\n{lookup.kind}{whose}: {found}, {dollars(lookup.cost_usd)}")
        quote(lookup.query)
        for result in lookup.results:
            quote(f"- {result['title']} ({result['url']})")
        if lookup.error:
            quote(f"Failed: {lookup.error}")
