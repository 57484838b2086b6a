"""Reading what the user has configured: settings, trust and instructions."""
