from realhost.fixtures import host, model_server, pytest_runtest_setup, shared_host  # noqa: F401
