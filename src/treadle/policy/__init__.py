"""What may happen without asking: a pure function of a call's declared effects."""
