"""Has a model draft questions from each strategy's news. Two models must agree to settle one."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from sqlmodel import col, or_, select

from modelrank.config.clock import DAY, iso, midnight, start_of
from modelrank.config.errors import TryLater
from modelrank.config.models import ModelSettings
from modelrank.entrants.entrant import Prompt
from modelrank.evidence import sources
from modelrank.evidence.cache import Item, digest, distinct
from modelrank.evidence.ranking import rank
from modelrank.evidence.search import recent_articles, search
from modelrank.evidence.wording import query_for, terms
from modelrank.feeds.public import Disabled
from modelrank.ledger import meta
from modelrank.ledger.outcomes import YES_OR_NO
from modelrank.ledger.tables import Market
from modelrank.ledger.tables.questions import Question
from modelrank.questions import drafting, house, priors
from modelrank.questions.judging import Case, Opinion, judge
from modelrank.questions.kind import Ask, Draft, Finding, Kind, NeedsPerson, NotYet, Skip, period_of
from modelrank.strategies.mandate import Mandate

FRESH_DAYS = 3
# A question goes to a person once this many checks of the news have not settled it.
TRIES = 3
# Somewhere on Earth, a calendar day begins or ends up to this long before or after it does in UTC.
TIME_ZONES = timedelta(hours=14)
# Most things that might happen by a date do not. So an opening price blends the model's estimate
# with the share of past questions that ended YES, which gets this weight. `BASE_RATE` stands in for
# that share until enough have ended.
BASE_RATE, BASE_WEIGHT = 0.25, 0.25
LONG_AGO = "2000-01-01T00:00:00Z"


class NewsQuestions(Kind):
    recheck = DAY

    def start(self) -> None:
        self.rules = self.settings.questions.news
        self.news: dict[str, list[Item]] = {}

    def subjects(self) -> Iterator[str]:
        """Yields the strategies whose news to draft from tonight, the longest waiting first.

        One without new articles is skipped, and does not count towards `mandates_per_night`.
        """
        readable = self._readable()
        silent = 0
        with self.router.ledger.read() as session:
            turns = {x: meta.get(session, _turn_key(x)) or LONG_AGO for x in self.mandates}
        last = {name: datetime.fromisoformat(time) for name, time in turns.items()}
        left = self.rules.mandates_per_night - sum(t >= midnight(self.now) for t in last.values())
        for mandate in sorted(readable, key=lambda m: (last[m.id], digest(m.id))):
            if left <= 0 or last[mandate.id] >= midnight(self.now):
                return
            found = recent_articles(self.router, mandate, days=FRESH_DAYS)
            self.news[mandate.id] = [x for x in found if x.first_seen > last[mandate.id]]
            if self.news[mandate.id]:
                left -= 1
                yield mandate.id
            else:
                self.skipped["no news"] += 1
            silent += not found
        # If no news was found and none has ever been drafted from, the network may be down, so this
        # is retried soon. Later on, a night without news is no fault.
        if silent == len(readable) and set(turns.values()) == {LONG_AGO}:
            raise TryLater("no feed or search gave any recent news")

    def draft(self, subject: str) -> Iterator[Draft]:
        models = self._present(1)
        articles = house.fitted(self.news[subject], models[:1])
        if not articles:
            raise Skip("the model's window has no room for news")
        try:
            written = self._written(subject, models[0], articles)
        except house.NoReply:
            # This strategy is not tried again tonight, as a call that timed out may have been
            # billed.
            self._end_turn(subject)
            raise
        for each in (written or [])[: self.rules.per_mandate]:
            try:
                yield self._draft(subject, each, articles, models)
            except Skip as reason:
                self.skipped[str(reason)] += 1
        self._end_turn(subject)
        if not written:
            raise Skip("invalid reply" if written is None else "nothing worth asking")

    def resolve(self, question: Question) -> Finding:
        if len(self._models) < 2:
            raise NeedsPerson("two different models must agree, and there are fewer")
        case = Case(question.terms["question"], question.terms["rule"], period_of(question))
        opened, closed = (datetime.fromisoformat(question.terms[x]) for x in ("opened", "closed"))
        found = search(self.router, query_for(case.question), days=(self.now - opened).days + 1)
        if question.subject in self.mandates:
            found += recent_articles(self.router, self.mandates[question.subject])
        # An article without a date cannot show when its news became known.
        recent = [x for x in distinct(found) if x.date and x.date >= opened]
        articles = self._best(recent, case)
        opinions = self._two_opinions(case, articles) if articles else []
        if len(opinions) < 2:
            reason = "no two models could cite an answer" if articles else "no news was found"
            raise NeedsPerson(reason) if question.checks + 1 >= TRIES else NotYet(reason)
        if opinions[0].outcome != opinions[1].outcome:
            views = (f"{x.model} says {x.outcome} ({x.article.url})" for x in opinions)
            raise NeedsPerson(f"the models disagree: {', '.join(views)}")
        evidence = {"opinions": [opinion.evidence() for opinion in opinions]}
        known_at = min(opinion.article.published for opinion in opinions)
        if known_at < closed:
            reason = "it was known during trading"
            return Finding("CANCEL", {**evidence, "reason": reason}, known_at)
        return Finding(opinions[0].outcome, evidence, known_at)

    def _written(
        self, subject: str, model: ModelSettings, articles: list[Item]
    ) -> list[Any] | None:
        first = (self.earliest_close + TIME_ZONES).date() + DAY
        days = self.today, first, self.today + self.rules.max_days * DAY
        topic = self.mandates[subject].front.title
        key = f"news/draft/{self.today}/{subject}"
        matter = drafting.matter(topic, self.rules.per_mandate, days, articles)
        prompt = Prompt(drafting.INSTRUCTIONS, matter, drafting.DraftsForm())
        return house.consult(self.router, key, model, prompt)

    def _draft(
        self, subject: str, written: Any, articles: list[Item], models: Sequence[ModelSettings]
    ) -> Draft:
        found = drafting.checked(written, len(articles), self.today, self.rules.max_days)
        if start_of(found.earliest) - TIME_ZONES < self.earliest_close:
            raise Skip("could be known too soon")
        if drafting.repeats(found.question, self._taken):
            raise Skip("duplicate")
        case = Case(found.question, f"{found.rule} Source: {found.source}.", found.deadline)
        # The drafting model saw only one strategy's news. To check that the answer is not already
        # known, a model also reads the results of a search. It is a second model, if there is one.
        more = search(self.router, query_for(found.question), paid=False)
        reading = self._best(distinct([*articles, *more]), case)
        if reading and judge(self.router, models[:2][-1], case, reading):
            raise Skip("already known")
        self._taken.append(terms(found.question))
        longest = self.now.replace(microsecond=0) + timedelta(hours=self.rules.trading_hours)
        closes_at = min(longest, start_of(found.earliest) - TIME_ZONES)
        price = (1 - BASE_WEIGHT) * found.probability_percent / 100 + BASE_WEIGHT * self._base_rate
        return Draft(
            subject=subject,
            measure=digest(found.question)[:8],
            period=found.deadline,
            asks=[Ask(found.question, price)],
            rule=f"{case.rule} Two models must agree on news that they cite, or a person decides. "
            "Cancelled if that news came out before trading closed.",
            closes_at=closes_at,
            check_at=start_of(found.deadline + DAY) + TIME_ZONES,
            url=articles[found.article - 1].url,
            terms={
                "question": case.question,
                "rule": case.rule,
                "opened": iso(self.now),
                "closed": iso(closes_at),
                "drafted_by": models[0].name,
            },
        )

    def _two_opinions(self, case: Case, articles: list[Item]) -> list[Opinion]:
        """Returns two models' opinions on the case, or none if either cannot tell.

        A model is replaced only if it gives no reply, since asking on until one decides would bias
        the outcome. Raises NoReply if fewer than two reply.
        """
        opinions: list[Opinion] = []
        failure = None
        for model in self._present(2):
            try:
                opinion = judge(self.router, model, case, articles)
            except house.NoReply as error:
                failure = error
                continue
            if opinion is None:
                return []
            opinions.append(opinion)
            if len(opinions) == 2:
                return opinions
        raise house.NoReply(str(failure))

    def _best(self, articles: list[Item], case: Case) -> list[Item]:
        return house.fitted(rank(articles, [case.question], self.now), self._models)

    def _present(self, needed: int) -> list[ModelSettings]:
        models = house.present(self.router, self._models)
        if len(models) < needed:
            raise TryLater("too many models are paused or sit out")
        return models

    def _readable(self) -> list[Mandate]:
        if self.rules.enabled is False:
            raise Disabled("disabled")
        if len(self._models) < (1 if self.rules.enabled else 2):
            raise Disabled("it takes two different models to settle news")
        active = (m for m in self.mandates.values() if m.front.enabled and not m.front.algorithm)
        if readable := [m for m in active if sources.mandate_downloads(self.router, m, FRESH_DAYS)]:
            return readable
        raise Disabled("no mandate has a feed or a search that may be read")

    def _end_turn(self, subject: str) -> None:
        with self.router.ledger.write() as session:
            meta.put(session, _turn_key(subject), iso(self.router.clock.now()))

    @cached_property
    def _models(self) -> list[ModelSettings]:
        return house.house_models(self.settings)

    @cached_property
    def _taken(self) -> list[frozenset[str]]:
        """Returns the key words of each open or recently decided question, to detect duplicates."""
        recent = or_(col(Market.outcome).is_(None), col(Market.decided_at) > self.now - 7 * DAY)
        with self.router.ledger.read() as session:
            return [terms(text) for text in session.exec(select(Market.question).where(recent))]

    @cached_property
    def _base_rate(self) -> float:
        decided = select(Market.outcome).where(Market.source == self.name, YES_OR_NO)
        with self.router.ledger.read() as session:
            return priors.frequency(x == "YES" for x in session.exec(decided)) or BASE_RATE


def _turn_key(mandate: str) -> str:
    return f"questions:news:{mandate}"
