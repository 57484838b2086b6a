"""Slash commands. One table feeds help, completion, the manual, headless prompts and ACP.

To add a command, write its handler in its group's file and add a row to `table.COMMANDS`.
"""
