"""The `modelrank` command line. A command parses its options, calls other packages, and prints.

The *home* is the folder that holds the settings, the user's strategies and the *ledger*, which is
the database. Results go to standard output, and progress and advice go to standard error.

- `main` is the entry point. It adds the Typer `app` of every module here, and turns errors into
  messages. `contents` orders --help, and `interrupts` handles Ctrl-C.
- `home` opens the home and the ledger, and `shared` has the functions that print. `spending` states
  costs, asks for consent and shows progress.
- Every other module defines the commands that its first line names. The subpackages `grid` and
  `arena` hold the commands of those two benchmarks.

Every module here is imported at each start, so a command imports slow modules inside its function.
A command's docstring is its help text, which docs/generate.py copies into docs/commands.md.

Start with `main.main`, then read a short command such as `site.serve`.
"""
