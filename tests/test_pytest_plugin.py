import shutil
import subprocess
import sys

from support import PLUGINS

import nbtoolkit


def run_pytest(folder, tests):
    for name in ("puppet.py", "every_valve.py"):
        shutil.copy(PLUGINS / name, folder)
    (folder / "test_it.py").write_text(tests)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8").stdout


def test_tests_get_fresh_plugins_and_none_of_the_saved_valves(tmp_path):
    shutil.copy(PLUGINS / "every_valve.py", tmp_path)
    kit = nbtoolkit.load(tmp_path / "every_valve.py")
    kit.valves.city = "Saved"
    nbtoolkit.save_valves(kit)
    assert nbtoolkit.load(tmp_path / "every_valve.py").valves.city == "Saved"
    tests = """
import nbtoolkit

def test_one(load_plugin):
    assert load_plugin("every_valve.py", valves={"city": "Given"}).read().value == "'Given'"

def test_two(load_plugin):
    assert load_plugin("every_valve.py").read().value == "'Oslo'"

def test_without_the_fixture():
    assert nbtoolkit.load("every_valve.py").valves.city == "Oslo"

async def test_async(load_plugin):
    kit = load_plugin("puppet.py", answers=[True])
    assert (await kit.ask()).value == "got True"

def test_chat(load_plugin):
    model = nbtoolkit.ScriptedModel([nbtoolkit.ToolCall("chatter"), "Done."])
    reply = nbtoolkit.Chat([load_plugin("puppet.py")], model).send("Go")
    assert reply.tool_calls[0].tool_message == "chattered"
"""
    assert "5 passed" in run_pytest(tmp_path, tests)


def test_a_failure_shows_the_events(tmp_path):
    tests = """
async def test_wrong(load_plugin):
    run = await load_plugin("puppet.py").emit([{"type": "status", "data": {"done": 1 > 0}}])
    assert run.value == "other"
"""
    output = run_pytest(tmp_path, tests)
    assert "1 failed" in output
    assert '{"type": "status", "data": {"done": true}}' in output.partition("Plugin calls")[2]


def test_other_projects_load_next_to_nothing(tmp_path):
    tests = """
import sys

def test_modules():
    ours = sorted(name for name in sys.modules if name.startswith(("nbtoolkit", "pydantic")))
    assert ours == ["nbtoolkit", "nbtoolkit.pytest_plugin"]
"""
    assert "1 passed" in run_pytest(tmp_path, tests)


def test_a_key_from_the_environment_stays_out_of_the_report(tmp_path, monkeypatch):
    monkeypatch.setenv("NBTOOLKIT_VALVES_EVERY_VALVE__API_KEY", "sk-s3cret-from-ci")
    tests = """
def test_it(load_plugin):
    kit = load_plugin("every_valve.py")
    kit.leak()
    kit.fail()
"""
    output = run_pytest(tmp_path, tests)
    assert ("1 failed" in output, "key=••••••••" in output, "s3cret" in output) == (
        True,
        True,
        False,
    )
