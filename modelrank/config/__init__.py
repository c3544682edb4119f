"""Settings, and the basics that every other package uses: the clock, errors, logs and secrets.

The *home* is the user's folder, which holds `modelrank.toml`. A *section* is one table of that
file, declared as a frozen pydantic model. The string under each of its fields is the description
that `docs/generate.py` puts in `docs/settings.md`, so it is written for users.

- `settings` has `Home` and `Settings`, which joins all sections. `section` has their base class.
- Most other modules declare the sections of one subject, such as `models`, `entrants` or `trading`.
  `dates` and `schedule` parse two kinds of value, and `bot_code` digests a bot's source.
- `files` reads a user's file and reports each fault with its line. `starter` writes a first file.
- `clock`, `errors`, `secrets`, `logs` and `logfile` are the basics. `conda` installs programs.

Start with `settings.Home.settings`.
"""
