"""The machine that Treadle runs on: its files, its git and its system calls."""
