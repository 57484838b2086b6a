"""Commands in flight: their output, and the jobs that they leave behind."""
