"""The same plugins on the real Open WebUI and on nbtoolkit.

Each module in `cases` has CASES, a dict of objects with two methods: `on_host(host)` and
`on_nbtoolkit(model_server)`. Both give what they saw as JSON data. The host's side is kept in
`recorded/`, so that ours can be checked where there is no host.
"""
