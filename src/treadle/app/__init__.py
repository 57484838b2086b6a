"""The wiring. `Session` stays small: each concern is a part of it, in a file of its own."""
