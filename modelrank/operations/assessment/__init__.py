"""Whether the fleet does the work that is due, and if not, why not and what mends it.

`/fleet`, `status`, `/healthz`, the metrics and the webhook all go by `assess`.
"""
