"""Makes `doctor`'s findings safe to paste into a bug report.

API keys have been redacted already. This removes what tells who the user is or what their network
holds: folders, their own servers and feeds, accounts, and e-mail addresses.
"""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

from modelrank.agents.context import Fleet
from modelrank.config.secrets import redact
from modelrank.evidence.sources import feed_topic
from modelrank.feeds import network
from modelrank.operations.doctor.check import PRIVATE
from modelrank.strategies.loader import BUNDLED

WITHHELD = "[withheld]"
_EMAIL = re.compile(r"[\w.+-]+@[\w-]+(\.[\w-]+)+")
_PROXY = re.compile(r"(?<=the proxy )\w+://\S+")


def shareable(text: str, fleet: Fleet, home: Path) -> str:
    text = PRIVATE.sub(WITHHELD, text)
    for folder, name in ((home.absolute(), "HOME"), (Path.home(), "~")):
        if folder != folder.parent:
            text = re.sub(rf"(?<![\w/]){re.escape(str(folder))}\b", name, text)
    own = [
        mandate for mandate in fleet.mandates.values() if not mandate.path.is_relative_to(BUNDLED)
    ]
    feeds = [url for mandate in own for url in mandate.front.feeds]
    # A private feed's token may be in its path, so the path is hidden too. The longest address goes
    # first, since it may contain a shorter one.
    for url in sorted(feeds, key=len, reverse=True):
        parts = urlsplit(url)
        place = re.escape(redact(parts.netloc.rpartition("@")[2] + parts.path)[:150])
        text = re.sub(rf"(\w+://)?{place}([^\s:]*)", f"[withheld {feed_topic(url)[:6]}]", text)
    # Any address in the settings is the user's own, since default addresses are not stored there.
    written = json.dumps(fleet.settings.model_dump(mode="json"))
    urls = [*re.findall(r'"(\w+://[^"]+)"', written), *feeds]
    for host in sorted({urlsplit(url).hostname or "" for url in urls}, key=len, reverse=True):
        if host and not network.is_this_machine(host):
            server = rf"(\w+://)?(?<![\w.-])\[?{re.escape(host)}(?![\w-])\]?(:\d+)?(/[^\s:]*)?"
            text = re.sub(server, "[own server]", text, flags=re.IGNORECASE)
    return _PROXY.sub(WITHHELD, _EMAIL.sub(WITHHELD, text))
