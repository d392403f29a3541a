"""A model that drives plugins through the host's whole turn."""
