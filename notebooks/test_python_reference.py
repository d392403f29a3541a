import nbtoolkit


def test_search_cites_what_it_returns(load_plugin):
    reference = load_plugin("python_reference.py", valves={"max_results": 1})
    run = reference.search("lambda")
    assert [result["topic"] for result in run.value] == ["lambda"]
    assert run.citations[0]["source"]["name"] == "Lambdas"
    assert run.findings == []


def test_the_model_is_told_when_nothing_matches(load_plugin):
    model = nbtoolkit.ScriptedModel([nbtoolkit.ToolCall("search", {"query": "qwxz"}), "No idea."])
    reply = nbtoolkit.Chat([load_plugin("python_reference.py")], model).send("What is qwxz?")
    assert reply.tool_calls[0].tool_message == '{\n  "results": []\n}'
