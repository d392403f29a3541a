"""A Jupyter workbench for Open WebUI plugins."""
