"""Joining the policy, the user's answers and the sandbox."""
