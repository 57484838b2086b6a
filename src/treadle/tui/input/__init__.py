"""From keys to prompts and answers."""
