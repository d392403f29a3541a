- id: nbtoolkit-check
  name: Check Open WebUI plugins
  description: Finds mistakes in Open WebUI plugins without running them.
  entry: nbtoolkit check --only-plugins
  language: python
  types: [python]
