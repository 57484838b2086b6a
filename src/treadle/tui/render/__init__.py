"""From text, events and state to styled lines."""
