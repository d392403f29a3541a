"""Runs, plugins and findings as HTML or text. Imports neither IPython nor ipywidgets."""
