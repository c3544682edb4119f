"""What a call is for, and what each purpose may do."""

from dataclasses import dataclass
from typing import Literal

Purpose = Literal["fleet", "panel", "grid", "arena", "house", "trial", "ask", "venue", "catch-up"]
CATCH_UP: Purpose = "catch-up"
PANELS = "panels"


@dataclass(frozen=True, kw_only=True)
class Rights:
    """The rules that apply to every call of one purpose."""

    # The call's cost counts as the entrant's spend, both on the leaderboard and in how often the
    # entrant is drawn to answer.
    ranked: bool = False
    # Such calls are spread over the day, so that the cap is not used up early.
    paced: bool = False
    # Before any call, at least the model's highest recent charge, its peak, is set aside. If this
    # is true, the call's own charge can raise that peak. If false, it raises only a second peak,
    # which applies to later calls of this purpose alone.
    shares_peak: bool = True
    # The call is not sent to a model that is being left alone for a while, as after failures, and
    # its own failure can begin such a wait.
    heeds_backoff: bool = True
    # The share of the day's cap that the call must also fit in.
    share: str | None = None
    # The calls are in no download of the site. The operator's own `export` still has them.
    private: bool = False


RIGHTS: dict[str, Rights] = {
    "fleet": Rights(ranked=True, paced=True),
    # Other entrants answer the prompt that a strategy has just traded on. These calls are not
    # paced, since the strategy's own call has waited already.
    "panel": Rights(share=PANELS),
    # A stored prompt is put to an entrant that did not answer it when the others did.
    CATCH_UP: Rights(),
    "grid": Rights(),
    # The arena's research costs many times a strategy's call. If the two shared their highest
    # charge, every strategy's call would set far too much aside.
    "arena": Rights(shares_peak=False),
    "house": Rights(),
    # The operator runs a trial to see whether a model works again, perhaps with other keys.
    "trial": Rights(heeds_backoff=False),
    # The operator's own question. Its cost may be far from that of a strategy's call, so it must
    # not change what those set aside. Nor may its failure stop them.
    "ask": Rights(shares_peak=False, heeds_backoff=False, private=True),
    # An answer for Metaculus, whose terms keep its questions off every board and download.
    "venue": Rights(shares_peak=False, private=True),
}
RANKED = [purpose for purpose, rights in RIGHTS.items() if rights.ranked]
PRIVATE = [purpose for purpose, rights in RIGHTS.items() if rights.private]
