import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from browser.cells import button, enter, field, load, shown

pytestmark = pytest.mark.browser

RICH = [
    {"type": "status", "data": {"description": "Read <b>it</b>", "done": True}},
    {
        "type": "citation",
        "data": {
            "source": {"name": "Leaflet", "url": "https://example.com/leaflet"},
            "document": ["Steep for three minutes."],
            "metadata": [{"source": "leaflet", "page": 7}],
        },
    },
    {
        "type": "message",
        "data": {
            "content": "It costs $5 and $6 [1], or $x^2$.\n\n|a|b|\n|-|-|\n|1|2|\n\n"
            "```python\nreturn 1\n```"
        },
    },
]


@pytest.mark.parametrize("block", [False, True])
def test_the_run_form_shows_a_spinner_before_the_call_ends(open_notebook, tmp_path, block):
    panel = open_notebook([load("puppet", "")]).run(0)
    field(panel, "Method").select_option("hold")
    enter(panel, "until", str(tmp_path / "go"))
    field(panel, "block").set_checked(block)
    button(panel, "Run").click()
    status = panel.get_by_role("status")
    expect(status).to_have_text("Holding")
    expect(status.get_by_role("img", name="working")).to_be_visible()
    expect(button(panel, "Run")).to_be_disabled()
    panel.get_by_text("2 statuses").click()
    expect(shown(panel, "Starting")).to_be_visible()
    (tmp_path / "go").touch()
    expect(shown(panel, "released")).to_be_visible()
    expect(panel.get_by_role("img", name="working")).to_have_count(0)
    expect(button(panel, "Run")).to_be_enabled()


@pytest.mark.parametrize("kernel", ["python3", "ipykernel6"])
def test_stop_ends_a_call_from_a_cell_or_the_form(open_notebook, kernel):
    calls = ["kit.hold()", "kit.hold(block=True)", "await kit.hold.start(block=True)"]
    calls.append("await kit.hold()")
    notebook = open_notebook([load("puppet", ""), *calls, "kit.instance.cleaned"], kernel=kernel)
    panel = notebook.run(0)
    for index in range(1, 5):
        output = notebook.start(index)
        expect(output.get_by_role("status")).to_have_text("Holding")
        notebook.command("notebook:interrupt-kernel")
        notebook.finish()
        expect(output).to_contain_text("Stopped")
        expect(output).to_contain_text("So far")
    field(panel, "Method").select_option("hold")
    field(panel, "block").check()
    button(panel, "Run").click()
    expect(panel.get_by_role("status")).to_have_text("Holding")
    button(panel, "Stop").click()
    expect(shown(panel, "Stopped")).to_be_visible()
    expect(notebook.run(5)).to_contain_text("5")


def test_prints_land_in_the_cell_or_the_panel(open_notebook):
    notebook = open_notebook([load("puppet", ""), "kit.chatter()"])
    panel = notebook.run(0)
    field(panel, "Method").select_option("chatter")
    button(panel, "Run").click()
    for place in (panel, notebook.run(1)):
        expect(shown(place, "a printed line")).to_be_visible()
        expect(shown(place, "a logged line")).to_be_visible()
    expect(notebook.output(1).get_by_text("chattered")).to_have_count(1)


def check_rich(output):
    expect(output).to_contain_text("Read <b>it</b>")
    expect(output).to_contain_text("It costs $5 and $6")
    expect(output.get_by_role("cell", name="2")).to_be_visible()
    expect(output.get_by_role("link", name="[1]")).to_be_visible()
    expect(shown(output, "Steep for three minutes.")).to_be_visible()
    expect(shown(output, "page: 7")).to_be_visible()


def test_results_survive_reopening_distrust_and_export(open_notebook, browser, tmp_path):
    notebook = open_notebook([load("puppet", ""), f"kit.emit({RICH})"])
    panel = notebook.run(0)
    field(panel, "Method").select_option("chatter")
    button(panel, "Run").click()
    expect(shown(panel, "chattered")).to_be_visible()
    output = notebook.run(1)
    check_rich(output)
    expect(output.locator("math")).to_be_visible()
    expect(output.locator("mjx-container")).to_have_count(0)
    saved = json.loads(notebook.save())
    notebook.close()

    # Any change breaks the signature, so this copy opens as untrusted.
    saved["metadata"].pop("widgets")
    copy = tmp_path / "copy.ipynb"
    copy.write_text(json.dumps(saved))
    reopened = open_notebook(copy)
    check_rich(reopened.output(1))
    expect(shown(reopened.output(1), "x^2")).to_be_visible()
    expect(shown(reopened.output(0), "chattered")).to_be_visible()

    export = [sys.executable, "-m", "nbconvert", "--to=html", "--log-level=ERROR", copy]
    subprocess.run(export, check=True)
    page = browser.new_page()
    page.goto(copy.with_suffix(".html").as_uri())
    check_rich(page.locator(".jp-OutputArea").last)
    expect(page.locator("math")).to_be_visible()
    page.close()


def test_plugin_text_never_runs_in_the_page(open_notebook):
    attack = "<img src=x onerror='window.hit=1'><script>window.hit=1</script>[a](javascript:hit=1)"
    link = "javascript:window.hit=1"
    events = [
        {"type": "status", "data": {"description": attack, "action": "web_search", "urls": [link]}},
        {"type": "message", "data": {"content": f"{attack} $\\href{{{link}}}{{x}}$"}},
        {"type": "source", "data": {"source": {"name": attack, "url": link}, "document": [attack]}},
        {"type": "files", "data": {"files": [{"type": "file", "name": attack, "url": link}]}},
        {"type": "notification", "data": {"type": attack, "content": attack}},
        {"type": attack, "data": attack},
    ]
    notebook = open_notebook([load("puppet"), f"kit.emit({events}, pause=0.1)"])
    notebook.run(0)
    output = notebook.run(1)
    expect(output).to_contain_text("<img src=x")
    assert output.locator("[href^=javascript], [onerror], script, img").count() == 0
    assert notebook.page.evaluate("window.hit") is None


def test_embeds_are_sandboxed_follow_height_and_load_once(open_notebook):
    page = """<p id=out></p><script>
        try { parent.document.title; out.textContent = "open" } catch { out.textContent = "shut" }
        parent.postMessage({type: "iframe:height", height: 123}, "*");
        parent.postMessage("loaded", "*")</script>"""
    embed = {"type": "embeds", "data": {"embeds": [page]}}
    later = [{"type": "message", "data": {"content": "more "}}] * 5
    later.append({"type": "embeds", "data": {"embeds": ["<p>second</p>"]}})
    cells = [load("puppet", ""), f"kit.emit({[embed, *later]}, pause=0.2)", f"kit.page({page!r})"]
    notebook = open_notebook(cells)
    panel = notebook.run(0)
    notebook.page.evaluate(
        "loads = 0; addEventListener('message', e => loads += e.data == 'loaded')"
    )
    output = notebook.run(1)
    expect(output.locator("iframe")).to_have_count(2)
    assert notebook.page.evaluate("loads") == 1
    field(panel, "Method").select_option("page")
    enter(panel, "html", page)
    button(panel, "Run").click()
    for place in (output, panel, notebook.run(2)):
        frame = place.locator("iframe").first
        expect(frame.content_frame.locator("#out")).to_have_text("shut")
        expect(frame).to_have_css("height", "123px")


def test_a_burst_arrives_whole_in_little_traffic(open_notebook):
    notebook = open_notebook([load("puppet"), "kit.burst(10_000, 2_000, 500)"])
    notebook.run(0)
    with notebook.traffic() as received:
        output = notebook.run(1)
        expect(output).to_contain_text("burst over")
    text = output.evaluate("node => node.textContent")
    assert all(f"piece-{number:05}" in text for number in range(10_000))
    assert output.locator("ol li").count() == 2_000
    assert output.locator("a[href^='https://example.com/']").count() == 500
    assert 0 < sum(received) < 2_000_000


def test_a_started_call_and_its_late_events_reach_their_own_cell(open_notebook, tmp_path):
    source = """%%load_toolkit late
import asyncio
class Tools:
    async def go(self, __event_emitter__=None):
        async def afterwards():
            await asyncio.sleep(0.5)
            await __event_emitter__({"type": "status", "data": {"description": "Late news"}})
        self.task = asyncio.create_task(afterwards())
        return "early"
"""
    start = f"run = kit.hold.start({str(tmp_path / 'go')!r})"
    notebook = open_notebook([load("puppet"), start, source, "late.go()"])
    notebook.run_all()
    expect(notebook.output(1).get_by_role("status")).to_have_text("Holding")
    expect(shown(notebook.output(3), "Late news")).to_be_visible()
    (tmp_path / "go").touch()
    expect(shown(notebook.output(1), "released")).to_be_visible()


def test_chat_streams_keeps_one_turn_per_cell_and_offers_actions(open_notebook, tmp_path):
    setup = """import asyncio, os, nbtoolkit
def answer(body):
    if body["messages"][-1]["role"] == "user":
        return nbtoolkit.ToolCall("chatter")
    return "The tool has spoken, at some length."
class Held(nbtoolkit.ScriptedModel):
    async def stream(self, body):
        async for chunk in super().stream(body):
            while "length" in str(chunk) and not os.path.exists(GO):
                await asyncio.sleep(0.05)
            yield chunk
model = Held(answer)
count = nbtoolkit.loads('''
class Action:
    async def action(self, body, __event_emitter__, __event_call__):
        if await __event_call__({"type": "confirmation", "data": {"title": "Count?"}}) is True:
            note = {"content": f"{len(body['messages'][-1]['content'].split())} words"}
            await __event_emitter__({"type": "notification", "data": note})
''', id="count")"""
    setup += f"\nGO = {str(tmp_path / 'go')!r}"
    cells = [load("puppet"), setup, "%%chat kit count --model model\nSpeak", "len(chat.replies)"]
    notebook = open_notebook(cells)
    notebook.run(0)
    notebook.run(1)
    output = notebook.start(2)
    expect(output.locator(".nbt-card")).to_contain_text("The tool has")
    (tmp_path / "go").touch()
    notebook.finish()
    notebook.run(2, "%%chat kit count --model model\nSpeak again")
    expect(output).to_contain_text("scripted model")
    expect(output).to_contain_text("puppet.chatter()")
    expect(notebook.run(3)).to_have_text("[5]:1", use_inner_text=False)
    button(output, "count").click()
    button(output, "Confirm").click()
    expect(shown(output, "7 words")).to_be_visible()


def test_a_manifold_gets_a_model_picker(open_notebook):
    source = """%%load_toolkit sizes
class Pipe:
    pipes = [{"id": "s", "name": "Small"}, {"id": "l", "name": "Large"}]
    def pipe(self, body):
        yield f"I am {body['model']}"
"""
    notebook = open_notebook(["%load_ext nbtoolkit", source])
    notebook.run_all()
    panel = notebook.output(1)
    field(panel, "model").select_option(label="sizes.l")
    button(panel, "Run").click()
    expect(shown(panel, "I am sizes.l")).to_be_visible()
