"""Makes a prompt, with evidence but no price, for a question that is not one of our markets."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import nan
from pathlib import Path

from modelrank.entrants.brief import Card, MarketBrief
from modelrank.entrants.informing import informed
from modelrank.entrants.quantity_brief import QuantityBrief
from modelrank.evidence import gather, own_files
from modelrank.feeds.own_files import OwnFile
from modelrank.forms.quantity import ID as ID
from modelrank.forms.quantity import Scale
from modelrank.router.router import Router
from modelrank.stats.events import Event, Leg
from modelrank.strategies.mandate import FrontMatter, Mandate

QuestionBrief = MarketBrief | QuantityBrief
_GUIDANCE = (
    "Start from how often such things have happened. Then weigh the evidence, the exact wording "
    "and the time that is left."
)
GENERAL = Mandate(FrontMatter(id=ID, title="Any subject"), _GUIDANCE, _GUIDANCE, Path())


@dataclass(frozen=True)
class Question:
    """A question of yes or no, unless it has `options` or a `scale`.

    An answer gives its probability under ID, or each option's under that option.
    """

    text: str
    closes_at: datetime | None
    criteria: str = ""
    options: tuple[str, ...] = ()
    exhaustive: bool = True  # one of the options must come true
    scale: Scale | None = None

    def bare_brief(self, router: Router, mandate: Mandate = GENERAL) -> QuestionBrief:
        now = router.clock.now()
        alone = {"show_price": False, "allow_hold": False, "notes_chars": 0}
        rules = router.settings.wakeup.model_copy(update=alone)
        if self.scale:
            asked = self.text, self.criteria, self.scale, now, self.closes_at
            return QuantityBrief(*asked, rules.reason_chars, mandate.body)
        wording = {option: f"{self.text} {option}" for option in self.options} or {ID: self.text}
        cards = [
            Card(x, text, self.criteria, ID, self.closes_at, nan) for x, text in wording.items()
        ]
        legs = tuple(Leg(option, option) for option in self.options)
        events = [Event(ID, "choice", legs, self.text, self.exhaustive)] if legs else []
        return MarketBrief(mandate.front.title, mandate.body, now, "", cards, rules, events=events)

    def brief(
        self, router: Router, mandate: Mandate = GENERAL, files: Sequence[OwnFile] = ()
    ) -> QuestionBrief:
        """Returns the question with the evidence that a strategy would get. It may buy a search."""
        brief = self.bare_brief(router, mandate)
        if router.settings.evidence.max_tokens:
            found = gather.gather(router, mandate, {ID: self.text}, search=True)
            own = [*files, *own_files.readable(mandate.files)]
            brief = informed(brief, router, [" ".join([self.text, *self.options])], found, own)
        return brief
