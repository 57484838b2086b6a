"""What may happen without asking, and which files are secret or protected."""
