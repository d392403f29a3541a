"""Lets a plugin import `open_webui` with no Open WebUI installed."""
