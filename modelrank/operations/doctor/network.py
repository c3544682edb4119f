"""Which proxy and certificates are in use, and what a proxy means for the private-address guard."""

import urllib.request

import httpx

from modelrank.config.errors import ModelRankError
from modelrank.feeds import network
from modelrank.operations.doctor.check import Advice, private

THROUGH_A_PROXY = (
    "A proxy looks names up for itself, so the guard on private addresses cannot be sure where a "
    "feed or a page leads. It refuses what this machine knows to be private, and a model's page "
    "whose name this machine cannot look up. Have the proxy refuse private addresses too."
)


def describe_network() -> str:
    """Describes the proxy and the trusted certificates, without contacting anything."""
    try:
        network.certificates()
        found = [network.proxy_for(f"{scheme}://any.example") for scheme in ("https", "http")]
    except httpx.HTTPError as error:
        raise ModelRankError(str(error)) from None
    variable = network.certificate_variable()
    trusted = f"those in {variable}" if variable else "the system's and Mozilla's"
    proxies = dict.fromkeys(private(network.public_name(proxy)) for proxy in found if proxy)
    if not proxies:
        return f"no proxy; the trusted certificates are {trusted}"
    way = f"through the proxy {' and '.join(proxies)}"
    if urllib.request.getproxies().get("no"):
        way += ", but for no_proxy"
    raise Advice(f"{way}; the trusted certificates are {trusted}. {THROUGH_A_PROXY}")
