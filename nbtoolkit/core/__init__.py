"""Loading and calling plugins as Open WebUI does. Returns data and displays nothing."""
