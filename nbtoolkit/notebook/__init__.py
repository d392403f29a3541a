"""Magics, forms and the live view. The only package that imports IPython or ipywidgets."""
