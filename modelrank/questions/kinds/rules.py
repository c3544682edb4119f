"""Asks whether a proposed US federal rule will be published in final form in a given month."""

from collections.abc import Iterator, Sequence
from datetime import date

from dateutil.relativedelta import relativedelta

from modelrank.config.clock import DAY, start_of
from modelrank.feeds.federal_register import FINAL, PROPOSED, FederalRegister, RegisterDocument
from modelrank.feeds.http import SourceError
from modelrank.ledger.tables.questions import Question
from modelrank.questions import durations
from modelrank.questions.kind import Ask, Draft, Finding, Kind, Skip, period_of


class FinalRules(Kind):
    recheck = DAY

    def start(self) -> None:
        self.feed = self.enter_context(FederalRegister(self.settings))

    def subjects(self) -> Sequence[str]:
        done = {question.terms["agency"] for question in self.asked(self.next_month()[1])}
        return [agency for agency in self.settings.questions.agencies if agency not in done]

    def draft(self, subject: str) -> Iterator[Draft]:
        first, last = self.next_month()
        by_rin: dict[str, list[RegisterDocument]] = {}
        for document in self.feed.rulemaking(subject, self.today - relativedelta(years=6)):
            # A Regulation Identifier Number (RIN) follows a rule from proposal to final form.
            for rin in document.rins:
                by_rin.setdefault(rin, []).append(document)
        history = {}
        for rin, found in by_rin.items():
            # A joint rule has a RIN for each agency, but counts once, under the lowest.
            if found[0].type == PROPOSED and rin == min(found[0].rins):
                final = _final(found, found[0].published)
                history[rin] = found[0].published, final.published if final else None
        chosen = durations.likeliest(history, first, last, self.today)
        if not chosen:
            raise Skip("no proposal is likely enough to become final")
        for rin, price in chosen.items():
            proposal = by_rin[rin][0]
            question = (
                f'Will the proposed US regulation "{proposal.title[:200]}" be published as a '
                f"final rule in {first:%B %Y}?"
            )
            yield Draft(
                subject=rin,
                measure="final",
                period=last,
                asks=[Ask(question, price)],
                rule=f'YES if the Federal Register first publishes a document of the type "Rule" '
                f"under RIN {rin} in that month. Cancelled if it does so earlier. The "
                f"{subject.replace('-', ' ')} proposed it on {proposal.published}. "
                f"{(proposal.abstract or '')[:600]}".strip(),
                # Trading closes early, because rules are open to public inspection beforehand.
                closes_at=start_of(first - 3 * DAY),
                check_at=self.now + DAY,
                due_at=start_of(last + 4 * DAY),
                url=proposal.url if proposal.url.startswith("https://") else None,
                terms={"agency": subject, "proposed": str(proposal.published)},
            )

    def resolve(self, question: Question) -> Finding:
        documents = self.feed.under(question.subject)
        if not any(document.type == PROPOSED for document in documents):
            raise SourceError("the proposed rule is missing from the reply")
        final = _final(documents, date.fromisoformat(question.terms["proposed"]))
        evidence = {
            "rin": question.subject,
            "final_rule": final and final.model_dump(mode="json", exclude={"abstract"}),
        }
        published = final.published if final else None
        return durations.finding(published, period_of(question), self.today, evidence)


def _final(documents: list[RegisterDocument], proposed: date) -> RegisterDocument | None:
    return next((d for d in documents if d.type == FINAL and d.published >= proposed), None)
