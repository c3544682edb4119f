"""What an operator uses to watch, check and steer a fleet. Commands and pages call into here.

`status` reads what the fleet has done, and `assessment` judges that into *concerns*: troubles, each
with its remedy. Start with those two. `metrics`, `alerts` and `watchdog` pass concerns on to
monitoring. `funnel`, `waits` and `explain` say why a strategy or a wakeup did what it did.

`doctor` tries all that a fleet depends on. `plan` estimates the daily cost and the days to a
result, with `supply` and `outlook`. `backups` saves, restores and moves a home.
`controls`, `manual_markets` and `asking` are what an operator does by hand.
"""
