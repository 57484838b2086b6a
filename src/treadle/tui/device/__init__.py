"""Speaking to the terminal: styled lines out, keys in."""
