"""What a call is for, and what each purpose may do."""

from dataclasses import dataclass
from typing import Literal

Purpose = Literal["fleet", "panel", "grid", "arena", "house", "trial", "ask", "venue", "catch-up"]
CATCH_UP: Purpose = "catch-up"
PANELS = "panels"


@dataclass(frozen=True, kw_only=True)
class Rights:
    """The rules that apply to every call of one purpose."""

    # The call's cost counts as the entrant's spend, on the leaderboard and in the die.
    ranked: bool = False
    # Such calls are spread over the day, so that the cap is not used up early.
    paced: bool = False
    # The call's cost is a floor under what the model's next calls set aside. If this is false, it
    # is a floor only for calls of the same purpose.
    shares_peak: bool = True
    # The call is not sent to a model that sits out, and its failure can make the model sit out.
    heeds_backoff: bool = True
    # The share of the day's cap that the call must also fit in.
    share: str | None = None
    # The calls are in no download of the site. The operator's own `export` still has them.
    private: bool = False


RIGHTS: dict[str, Rights] = {
    "fleet": Rights(ranked=True, paced=True),
    # A panel follows a wakeup, which has waited for the day's pace already.
    "panel": Rights(share=PANELS),
    # A stored brief, put to an entrant that missed its panel.
    CATCH_UP: Rights(),
    "grid": Rights(),
    # Research costs many times a wakeup, and would swell what every wakeup sets aside.
    "arena": Rights(shares_peak=False),
    "house": Rights(),
    # The operator runs a trial to see whether a model works again, perhaps with other keys.
    "trial": Rights(heeds_backoff=False),
    # The operator's own question. It is unlike a wakeup in size, and must not hold the fleet back.
    "ask": Rights(shares_peak=False, heeds_backoff=False, private=True),
    # An answer for Metaculus, whose terms keep its questions off every board and download.
    "venue": Rights(shares_peak=False, private=True),
}
RANKED = [purpose for purpose, rights in RIGHTS.items() if rights.ranked]
PRIVATE = [purpose for purpose, rights in RIGHTS.items() if rights.private]
