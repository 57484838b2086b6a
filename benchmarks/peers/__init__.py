"""Treadle and other agents, side by side against one scripted model."""
