"""Asks whether a finished phase 3 trial's results will be posted in a given month."""

from collections.abc import Iterator, Sequence

from dateutil.relativedelta import relativedelta

from modelrank.config.clock import DAY, start_of
from modelrank.feeds.clinicaltrials import ClinicalTrials
from modelrank.feeds.http import SourceError
from modelrank.ledger.tables.questions import Question
from modelrank.questions import durations
from modelrank.questions.kind import Ask, Draft, Finding, Kind, Skip, period_of


class TrialResults(Kind):
    recheck = DAY

    def start(self) -> None:
        self.feed = self.enter_context(ClinicalTrials(self.settings))

    def subjects(self) -> Sequence[str]:
        done = {question.terms["sponsor"] for question in self.asked(self.next_month()[1])}
        return [name for name in self.settings.questions.trial_sponsors if name not in done]

    def draft(self, subject: str) -> Iterator[Draft]:
        first, last = self.next_month()
        found = self.feed.phase_three(subject, self.today - relativedelta(years=6))
        trials = {trial.id: trial for trial in found}
        history = {
            trial.id: (trial.primary_completion, trial.results_posted)
            for trial in found
            if trial.primary_completion
            and trial.primary_completion_type == "ACTUAL"
            and trial.has_results == bool(trial.results_posted)
        }
        chosen = durations.likeliest(history, first, last, self.today)
        if not chosen:
            raise Skip("no trial is likely enough to post results")
        for number, price in chosen.items():
            trial = trials[number]
            question = (
                f"Will results of {trial.sponsor or subject}'s phase 3 clinical trial {number} be "
                f"first posted on ClinicalTrials.gov in {first:%B %Y}?"
            )
            yield Draft(
                subject=number,
                measure="results",
                period=last,
                asks=[Ask(question, price)],
                rule='YES if the record\'s "Results First Posted" date is in that month, whatever '
                "the results are. Cancelled if it is earlier. The trial reached primary completion "
                f"on {trial.primary_completion}. Its title: {trial.title[:300]}",
                closes_at=start_of(first),
                check_at=self.now + DAY,
                due_at=start_of(last + 4 * DAY),
                url=f"https://clinicaltrials.gov/study/{number}",
                terms={"sponsor": subject},
            )

    def resolve(self, question: Question) -> Finding:
        trial = self.feed.trial(question.subject)
        if trial.has_results != bool(trial.results_posted):
            raise SourceError("changed field: hasResults and the date of the results disagree")
        posted = trial.results_posted and str(trial.results_posted)
        evidence = {"trial": trial.id, "status": trial.status, "results_first_posted": posted}
        return durations.finding(trial.results_posted, period_of(question), self.today, evidence)
