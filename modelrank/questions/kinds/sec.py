"""Asks whether a company's revenue and diluted EPS this quarter will be above some thresholds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from dateutil.relativedelta import relativedelta

from modelrank.config.clock import DAY, start_of
from modelrank.display.formats import spelled
from modelrank.feeds.http import SourceError
from modelrank.feeds.sec import Quarter, Sec
from modelrank.ledger.tables.questions import Question
from modelrank.questions.kind import Draft, Finding, Kind, NeedsPerson, NotYet, Skip, period_of

MILLION = 1e6
# Opening prices come from the errors of a simple prediction in up to this many past quarters.
CASES = 20
# A change in the share count by this factor is taken for a stock split. The smallest usual split is
# 3 for 2, while buybacks move the count by a few percent a quarter.
SPLIT = 1.35
# Below this figure, earnings per share (EPS) are rounded too coarsely for net income ÷ EPS to give
# the number of shares.
MIN_EPS = 0.1


class Filings(Kind):
    recheck = DAY

    def start(self) -> None:
        self.feed = self.enter_context(Sec(self.settings))

    def subjects(self) -> Sequence[str]:
        return self.settings.questions.companies

    def draft(self, subject: str) -> Iterator[Draft]:
        company = self.feed.company(subject)
        quarters = _unbroken(company.quarters)[-CASES - 5 :]
        if len(quarters) < 6:
            raise Skip("too little history")
        last, year_ago = quarters[-1], quarters[-4]
        end = _next_end(quarters)
        # Earnings are announced between the quarter's end and the filing, so trading must close at
        # the quarter's end.
        if start_of(end) <= self.earliest_close:
            raise Skip("the last quarter is not filed yet")
        cases = _cases(quarters)
        asking = f"Will {company.name} ({subject}) report"
        when = f"in its earnings for the quarter ending about {spelled(end)}?"
        source = "as first filed with the SEC on Form 10-Q or 10-K"
        revenue = Draft(
            subject=subject,
            measure="revenue",
            period=end,
            asks=self.ladder(
                f"{asking} revenue above ${{}} million {when}", [r / MILLION for r, _ in cases], 0
            ),
            rule=f"Resolves on total revenue {source}; a fourth quarter is the year less nine "
            f"months. It was ${last.revenue / MILLION:,.0f} million in the quarter before, and "
            f"${year_ago.revenue / MILLION:,.0f} million a year before.",
            closes_at=start_of(end),
            check_at=start_of(end + 10 * DAY),
            due_at=start_of(end + 90 * DAY),
            url=f"https://www.sec.gov/edgar/browse/?CIK={company.cik}",
            terms={"cik": company.cik},
        )
        yield revenue
        shares = next(filter(None, map(_shares, reversed(quarters[-2:]))), None)
        incomes = [income for _, income in cases if income is not None]
        # Annual reports give no EPS for the fourth quarter.
        if shares and incomes and year_ago.form.startswith("10-Q"):
            wording = f"{asking} diluted GAAP EPS above ${{}} {when}"
            yield replace(
                revenue,
                measure="eps",
                asks=self.ladder(wording, [income / shares for income in incomes], 2),
                rule=f"Resolves on diluted GAAP earnings per share {source}, not on an adjusted "
                "figure. After a stock split a person decides.",
                terms={"cik": company.cik, "shares": shares},
            )

    def resolve(self, question: Question) -> Finding:
        company = self.feed.company(int(question.terms["cik"]))
        if not company.quarters:
            raise SourceError("the reply holds no quarters")
        quarter = company.quarter_ending(period_of(question))
        if quarter is None:
            raise NotYet("the quarter is not filed")
        value = quarter.revenue / MILLION if question.measure == "revenue" else quarter.eps
        if value is None:
            raise NotYet("the filing has no EPS for the quarter")
        before, after = question.terms.get("shares"), _shares(quarter)
        if before and after and not 1 / SPLIT < after / before < SPLIT:
            raise NeedsPerson(f"EPS is {value}, but the shares seem to have been split")
        evidence = {
            "accession": quarter.accession,
            "form": quarter.form,
            "filed": str(quarter.filed),
            "quarter_end": str(quarter.end),
            "revenue_tag": quarter.revenue_tag,
        }
        return Finding(value, evidence, start_of(quarter.filed))


def _unbroken(quarters: list[Quarter]) -> list[Quarter]:
    """Returns the latest run of quarters without a gap, so that four back is one year back.

    The result is empty if a recent quarter in that run has no positive revenue.
    """
    run: list[Quarter] = []
    for quarter in quarters:
        follows = bool(run) and abs((quarter.start - run[-1].end).days) <= 7
        run = [*run, quarter] if follows else [quarter]
    return [] if any(quarter.revenue <= 0 for quarter in run[-CASES - 5 :]) else run


def _next_end(quarters: list[Quarter]) -> date:
    last, year_ago = quarters[-1], quarters[-4]
    if all((quarter.end + DAY).day == 1 for quarter in quarters[-4:]):
        return last.end + relativedelta(months=3, day=31)
    return last.end + DAY + (year_ago.end - year_ago.start)


def _cases(quarters: list[Quarter]) -> list[tuple[float, float | None]]:
    """Returns plausible pairs of revenue and net income for the next quarter.

    The prediction repeats last year's change between the same two quarters. Each past error of that
    method is applied to it in both directions. Income is predicted from the profit margin and not
    from EPS, whose history is broken by stock splits.
    """
    revenue, margin = _expected(quarters)
    cases = []
    for n in range(5, len(quarters)):
        (then, then_margin) = _expected(quarters[:n])
        actual = quarters[n]
        for sign in (1, -1):
            case = revenue * (actual.revenue / then) ** sign
            income = None
            if margin is not None and then_margin is not None and actual.net_income is not None:
                income = case * (margin + sign * (actual.net_income / actual.revenue - then_margin))
            cases.append((case, income))
    return cases


def _expected(quarters: list[Quarter]) -> tuple[float, float | None]:
    """Predicts the next quarter's revenue and margin, by repeating the change of a year before."""
    three = quarters[-1], quarters[-4], quarters[-5]
    revenue = three[0].revenue * three[1].revenue / three[2].revenue
    margins = [q.net_income / q.revenue for q in three if q.net_income is not None]
    return revenue, margins[0] + margins[1] - margins[2] if len(margins) == 3 else None


def _shares(quarter: Quarter) -> float | None:
    if quarter.net_income and quarter.eps and abs(quarter.eps) >= MIN_EPS:
        return abs(quarter.net_income / quarter.eps)
    return None
