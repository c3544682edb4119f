"""A real Chromium, and the site on loopback."""

import re
import shutil
from contextlib import contextmanager

import httpx
from playwright.sync_api import expect, sync_playwright

from modelrank.web.server import serving

DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 360, "height": 740}
PATIENCE_MS = 60_000
# Intercepting requests would also keep them in, but turns off the cache and slows every page.
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
OURS = ("http://127.0.0.1:", "file:", "blob:", "data:")


@contextmanager
def chromium():
    """The one on the PATH, else Playwright's own."""
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=found, args=[LOOPBACK_ONLY]) as made,
    ):
        yield made


@contextmanager
def watched_page(browser):
    """Fails if a script throws, opens a dialog, breaks the policy or asks for another host."""
    with browser.new_context(viewport=DESKTOP) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(f"script error: {error}"))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        context.on("request", lambda x: x.url.startswith(OURS) or faults.append(x.url))
        yield page
    assert not faults


def overflows(page):
    """Whether the whole page scrolls sideways, once its styles have arrived."""
    page.wait_for_load_state()
    return page.evaluate("document.documentElement.scrollWidth > window.innerWidth")


@contextmanager
def site_of(user):
    """A client of the user's site. Its `url` is the address to give a browser."""
    with serving(user.home, port=0) as url, httpx.Client(base_url=url, timeout=120) as client:
        client.url = url
        yield client


def words(client, address):
    """A page's text, with a space for each tag."""
    return " ".join(re.sub(r"<[^>]+>", " ", client.get(address).text).split())
