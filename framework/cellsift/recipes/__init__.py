"""From YAML text to a checked plan of stages."""
