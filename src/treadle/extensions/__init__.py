"""What users add without changing Treadle: skills, templates, Python extensions and shell hooks."""
