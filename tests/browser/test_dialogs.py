import pytest
from playwright.sync_api import expect

from browser.cells import button, field, load, shown

pytestmark = pytest.mark.browser

FRONT_ENDS = [
    pytest.param({"app": app, "kernel": kernel}, id=f"{app}-{kernel}")
    for app in ("lab", "notebook")
    for kernel in ("python3", "ipykernel6")
]


def ask(kind, **data):
    return f"kit.ask({kind!r}, {data!r})"


def stdin(notebook, text):
    box = notebook.page.locator(".jp-OutputArea-stdin-item:not(.jp-OutputArea-stdin-hiding) input")
    box.fill(text)
    box.press("Enter")


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_dialogs_work_from_everywhere_and_run_all_keeps_its_order(open_notebook, front_end):
    cells = [
        load("puppet", "") + "\norder = []",
        f"order.append({ask('input')}.value)",
        "order.append('between')",
        "order.append((await kit.ask()).value)",
        "order.append((await kit.ask.start()).value)",
        "order.append(kit.ask('execute', {'code': 'return 6 * 7'}).value)",
        "print(order)",
    ]
    notebook = open_notebook(cells, **front_end)
    notebook.start_all()
    field(notebook.output(1), "Answer").press_sequentially("hello")
    button(notebook.output(1), "Confirm").click()
    button(notebook.output(3), "Confirm").click()
    button(notebook.output(4), "Cancel").click()
    notebook.finish()
    expected = ["got 'hello'", "between", "got True", "got False", "got 42"]
    expect(notebook.output(6)).to_have_text(str(expected))

    panel = notebook.output(0)
    button(panel, "Run").click()
    button(panel, "Confirm").click()
    expect(shown(panel, "got True")).to_be_visible()


@pytest.mark.parametrize("kernel", ["python3", "ipykernel6"])
def test_stop_during_a_dialog_drops_the_queued_cells(open_notebook, kernel):
    notebook = open_notebook([load("puppet"), "kit.ask()", "print('ran')"], kernel=kernel)
    notebook.start_all()
    expect(button(notebook.output(1), "Confirm")).to_be_visible()
    notebook.command("notebook:interrupt-kernel")
    notebook.finish()
    expect(notebook.output(1)).to_contain_text("Stopped")
    expect(notebook.output(2)).to_be_empty()
    expect(notebook.run(2)).to_have_text("ran")


def test_each_dialog_gives_the_hosts_exact_result(open_notebook):
    notebook = open_notebook([load("puppet"), ""])
    notebook.run(0)

    def opened(call):
        notebook.finish()
        output = notebook.start(1, call)
        expect(output.get_by_role("dialog")).to_be_visible()
        return output

    def gives(output, answer):
        expect(output).to_contain_text(f"got {answer!r}")

    output = opened(ask("input", value="preset"))
    notebook.page.keyboard.press("Escape")
    gives(output, False)

    output = opened(ask("input"))
    notebook.page.keyboard.press("Enter")
    gives(output, "")

    output = opened(ask("confirmation", message="Really **do** it?"))
    expect(output.locator("strong")).to_have_text("do")
    notebook.page.keyboard.press("Enter")
    gives(output, False)

    output = opened(ask("input", type="select", options=["a", {"value": "b", "label": "Bee"}]))
    output.get_by_label("Bee").check()
    button(output, "Confirm").click()
    gives(output, "b")

    options = [{"label": "Tea", "description": "Hot"}, {"label": "Juice", "description": "Cold"}]
    questions = [{"id": id, "header": id, "question": "Which?", "options": options} for id in "xy"]
    output = opened(ask("request:user_input", questions=questions))
    output.get_by_label("Juice").first.check()
    output.get_by_label("Other answer").last.fill(" Milk ")
    button(output, "Confirm").click()
    picked = {"type": "option", "option_index": 1, "label": "Juice", "description": "Cold"}
    answers = {"x": picked, "y": {"type": "other", "text": "Milk"}}
    gives(output, {"status": "answered", "answers": answers})

    properties = {
        "age": {"type": "integer"},
        "ok": {"type": "boolean"},
        "pets": {"type": "array", "items": {"enum": ["cat", "dog"]}},
    }
    form = ask("request:elicitation", requestedSchema={"properties": properties})
    output = opened(form)
    field(output, "age").fill("7")
    output.get_by_label("dog").check()
    button(output, "Confirm").click()
    gives(output, {"action": "accept", "content": {"age": 7, "ok": False, "pets": ["dog"]}})
    output = opened(form)
    button(output, "Decline").click()
    gives(output, {"action": "decline"})

    output = opened(ask("input", type="password"))
    field(output, "Answer").fill("hunter2-hunter2")
    button(output, "Confirm").click()
    gives(output, "••••••••")
    notebook.finish()
    assert "hunter2" not in notebook.save()


def test_scripts_run_in_a_frame_and_their_troubles_show(open_notebook):
    waiting = (
        "document.body.innerHTML = '<button>Pick me</button>';"
        "return new Promise(done => document.body.onclick = () => done({picked: true}))"
    )
    scripts = ["return parent.document.cookie", waiting]
    notebook = open_notebook([load("puppet"), *(ask("execute", code=code) for code in scripts)])
    notebook.run(0)
    expect(notebook.run(1)).to_contain_text(
        "The script failed in our sandboxed frame: SecurityError"
    )
    output = notebook.start(2)
    expect(shown(output, "has not returned yet")).to_be_visible()
    output.locator("iframe").content_frame.get_by_text("Pick me").click()
    expect(output).to_contain_text("got {'picked': True}")


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_the_debugger_and_the_stdin_fallback(open_notebook, front_end):
    source = """%%load_toolkit buggy --quiet
import asyncio
class Tools:
    async def pause(self):
        local = 41
        await asyncio.sleep(0)
        breakpoint()
        return "went on"
    def crash(self):
        local = 6
        return 1 / 0
"""
    fallback = "%env NBTOOLKIT_DIALOGS=stdin\nkit.ask('input')"
    cells = [load("puppet"), source, "buggy.pause()", "buggy.crash()", "%debug", fallback]
    notebook = open_notebook(cells, **front_end)
    notebook.run(0)
    notebook.run(1)
    output = notebook.start(2)
    stdin(notebook, "p local + 1000")
    expect(output).to_contain_text("1041")
    stdin(notebook, "c")
    expect(output).to_contain_text("went on")
    expect(output).not_to_contain_text("blocking-call")
    notebook.finish()

    traceback = notebook.run(3)
    expect(traceback).to_contain_text("---> 11")
    expect(traceback).not_to_contain_text("nbtoolkit/")
    output = notebook.start(4)
    stdin(notebook, "p local * 111")
    expect(output).to_contain_text("666")
    stdin(notebook, "q")
    notebook.finish()

    output = notebook.start(5)
    stdin(notebook, "typed")
    expect(output).to_contain_text("got 'typed'")
