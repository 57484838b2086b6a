"""Undo records the workspace, not the tool calls, so it covers whatever a command does."""
