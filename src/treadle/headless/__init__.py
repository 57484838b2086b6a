"""The front end for scripts: one run, no questions, and an exit code that says how it went."""
