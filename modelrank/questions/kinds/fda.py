"""Asks whether the FDA will approve a new use of a drug in a given month."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from dateutil.relativedelta import relativedelta

from modelrank.config.clock import DAY, start_of
from modelrank.display.formats import spelled
from modelrank.feeds.http import SourceError
from modelrank.feeds.openfda import POSTING_LAG, Approval, DrugRecord, OpenFda
from modelrank.ledger.tables.questions import Question
from modelrank.questions import priors
from modelrank.questions.kind import Ask, Draft, Finding, Kind, NotYet, Skip, period_of

# The opening price is the share of this many past months in which a new use was approved.
MONTHS = 48


class Approvals(Kind):
    recheck = DAY

    def start(self) -> None:
        self.feed = self.enter_context(OpenFda(self.settings))

    def subjects(self) -> Sequence[str]:
        return self.settings.questions.drugs

    def draft(self, subject: str) -> Iterator[Draft]:
        first, last = self.next_month()
        record = self.feed.drug(subject)
        uses = _new_uses(record)
        if not uses:
            raise Skip("no efficacy supplement on record")
        months = [first - relativedelta(months=n) for n in range(1, MONTHS + 1)]
        price = priors.frequency(
            any(use.day.replace(day=1) == month for use in uses)
            for month in months
            if month > record.approvals[0].day and record.covers(month + relativedelta(day=31))
        )
        if price is None:
            raise Skip("too little history")
        question = f"Will the FDA approve a new use of the drug {subject} in {first:%B %Y}?"
        yield Draft(
            subject=subject,
            measure="efficacy",
            period=last,
            asks=[Ask(question, price)],
            rule=f"YES if Drugs@FDA, read through openFDA, lists an efficacy supplement for "
            f"{subject} as approved on a day of that month. NO if it lists none once it has been "
            f"updated {POSTING_LAG.days} days after the month. The latest was approved on "
            f"{spelled(uses[-1].day)}.",
            closes_at=start_of(first),
            check_at=start_of(first + DAY),
            due_at=start_of(last + 2 * POSTING_LAG),
            url="https://www.accessdata.fda.gov/scripts/cder/daf/",
        )

    def resolve(self, question: Question) -> Finding:
        last = period_of(question)
        record = self.feed.drug(question.subject)
        uses = _new_uses(record)
        updated = {"last_updated": str(record.last_updated)}
        for use in uses:
            if last.replace(day=1) <= use.day <= last:
                evidence = {**asdict(use), "day": str(use.day), **updated}
                return Finding("YES", evidence, start_of(use.day))
        if not uses:
            raise SourceError("the approvals that were on record are missing from the reply")
        if not record.covers(last):
            raise NotYet(f"openFDA was last updated on {record.last_updated}")
        return Finding("NO", {"listed": len(uses), **updated}, start_of(last + DAY))


def _new_uses(record: DrugRecord) -> list[Approval]:
    return [each for each in record.approvals if each.is_new_use]
