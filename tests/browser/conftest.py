import os

import pytest

from browser.jupyter import Notebook, Server, chromium, chromium_path

# A Python that has nbtoolkit and ipykernel 6; the tests' own has ipykernel 7.
OLD_KERNEL = os.environ.get("NBTOOLKIT_TEST_IPYKERNEL6_PYTHON")


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="package")
def browser():
    if not chromium_path():
        unavailable("Chromium is not on PATH; set CHROMIUM to its executable")
    with chromium() as running:
        yield running


@pytest.fixture(scope="package")
def jupyter(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("jupyter"), OLD_KERNEL and {"ipykernel6": OLD_KERNEL})
    yield server
    server.stop()


@pytest.fixture
def open_notebook(browser, jupyter):
    opened = []

    def open_one(cells, **options):
        if options.get("kernel") == "ipykernel6" and not OLD_KERNEL:
            unavailable("NBTOOLKIT_TEST_IPYKERNEL6_PYTHON is not set")
        opened.append(Notebook(jupyter, browser, cells, **options))
        return opened[-1]

    yield open_one
    for notebook in opened:
        notebook.close()
