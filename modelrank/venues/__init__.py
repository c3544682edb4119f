"""Sends an entrant's forecasts to Metaculus, and its bets to Manifold as real orders.

A *venue* is such an outside site. Each request for one is first stored in the *outbox* as a
*submission*, and each step in sending it adds a *receipt*. So after a crash the request is looked
up at the venue, not blindly sent again. A *pass* is one round of work at one venue.

- Shared: `sync` runs a pass, `outbox` stores submissions, and `delivery` sends them through a
  `venue.Venue`. `reports` describes the outbox, and the holdings at Manifold, to the operator.
- Metaculus: `tournaments` finds open questions and puts them to the entrant. `posts` reads them,
  and `payloads` converts the answers. `metaculus` is the client.
- Manifold: `orders` turns the entrant's simulated trades into limit orders. `manifold` is the
  client.

Start with `sync.sync`.
"""
