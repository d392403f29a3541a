"""The main job in new environments, outside the checkout. Run with `pytest -m installs`."""

import os
import shutil
import subprocess
import sys
import time
import urllib.request

import nbformat
import pytest
from browser.cells import button, enter, field, load, shown, tab
from browser.jupyter import Notebook, Server, chromium, free_port
from playwright.sync_api import expect
from support import PLUGINS, ROOT
from uv import find_uv_bin

pytestmark = [pytest.mark.installs, pytest.mark.timeout(900)]


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], check=True)


def environment(folder, version, *packages):
    """Another Python may be named in NBTOOLKIT_TEST_PYTHON_3_13 and the like."""
    wanted = os.environ.get(f"NBTOOLKIT_TEST_PYTHON_{version.replace('.', '_')}", version)
    uv("venv", "--python", wanted, folder / "env")
    python = folder / "env" / "bin" / "python"
    uv("pip", "install", "--python", python, *packages)
    return python


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def do_the_main_job(server, browser):
    cells = [load("every_valve", ""), load("puppet"), "kit.ask('input')"]
    notebook = Notebook(server, browser, cells)
    panel = notebook.run(0)
    field(panel, "Method").select_option("leak")
    tab(panel, "Valves")
    enter(panel, "api_key", "a-long-s3cret")
    button(panel, "Run").click()
    expect(shown(panel, "Returned, and the model receives")).to_be_visible()
    expect(shown(panel, "••••••••")).to_be_visible()
    notebook.run(1)
    output = notebook.start(2)
    field(output, "Answer").fill("hello")
    button(output, "Confirm").click()
    expect(output).to_contain_text("got 'hello'")
    assert "s3cret" not in notebook.save()
    notebook.close()


@pytest.mark.parametrize(
    ("version", "source"),
    [("3.11", "wheel"), ("3.13", "wheel"), ("3.13", "git"), ("3.11", "lowest")],
)
def test_the_main_job_and_the_tutorials(wheel, browser, tmp_path, version, source):
    lowest = ["--resolution=lowest-direct", "-r", ROOT / "pyproject.toml", "--extra=lab"]
    packages = {
        "wheel": [f"nbtoolkit[lab] @ {wheel.as_uri()}"],
        "git": [f"nbtoolkit[lab] @ git+{ROOT.as_uri()}"],
        "lowest": [*lowest, wheel],
    }
    python = environment(tmp_path, version, *packages[source])
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    tutorials = sorted((tmp_path / "notebooks").glob("*.ipynb"))
    command = [python, "-m", "nbconvert", "--execute", "--inplace", "--to=notebook", *tutorials]
    subprocess.run(command, check=True, cwd=tmp_path)
    assert "With Statement" in str(nbformat.read(tutorials[0], 4))

    def specs(interpreter):
        command = [interpreter, "-m", "nbtoolkit", "spec", PLUGINS / "every_valve.py"]
        return subprocess.run(command, check=True, cwd=tmp_path, capture_output=True).stdout

    assert specs(python) == specs(sys.executable)
    server = Server(tmp_path / "jupyter", python=python)
    try:
        do_the_main_job(server, browser)
    finally:
        server.stop()


def test_with_the_kernel_behind_a_gateway(wheel, browser, tmp_path):
    python = environment(tmp_path, "3.11", wheel, "jupyter-kernel-gateway", "ipykernel")
    url = f"http://127.0.0.1:{free_port()}"
    options = [
        "--KernelGatewayApp.ip=127.0.0.1",
        "--JupyterWebsocketPersonality.list_kernels=True",
        f"--KernelGatewayApp.port={url.rpartition(':')[2]}",
    ]
    with subprocess.Popen([python, "-m", "kernel_gateway", *options], cwd=tmp_path) as gateway:
        try:
            for _ in range(300):
                try:
                    urllib.request.urlopen(f"{url}/api", timeout=5).close()
                    break
                except OSError:
                    time.sleep(0.2)
            server = Server(tmp_path / "jupyter", options=[f"--gateway-url={url}"])
            try:
                do_the_main_job(server, browser)
            finally:
                server.stop()
        finally:
            gateway.terminate()
