"""What the loopback venues share, and a home that uses them."""

import threading

from tests.support.server import Response, Server

STALE_SECONDS = 15


class Refusal(Exception):
    def __init__(self, status, body, headers=None):
        self.response = Response(body, status, headers or {})


class Loopback(Server):
    """A venue on the test's clock.

    `mishap(request, act)` stands between the network and the venue. It may call `act()`, which
    carries the request out, and returns what the client gets.
    """

    def __init__(self, clock):
        super().__init__(self._answer)
        self.clock = clock
        self.mishap = lambda request, act: act()
        self._one_at_a_time = threading.Lock()

    def _answer(self, request):
        def act():
            with self._one_at_a_time:
                try:
                    return self.route(request)
                except Refusal as refusal:
                    return refusal.response

        return self.mishap(request, act)

    @property
    def writes(self):
        return [request for request in self.requests if request.method == "POST"]

    def fail_once(self, path, reply, *, after_acting=False):
        def mishap(request, act):
            if request.path != path:
                return act()
            self.mishap = lambda request, act: act()
            if after_acting:
                act()
            return reply(request) if callable(reply) else reply

        self.mishap = mishap


def hang_up(request=None):
    raise ConnectionError
