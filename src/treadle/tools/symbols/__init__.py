"""Definitions in source files, from tree-sitter grammars."""
