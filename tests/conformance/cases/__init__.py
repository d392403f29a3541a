from conformance.cases import actions, chats, hooks, pipes, specs, tools, valves

TOPICS = {
    module.__name__.rpartition(".")[2]: module.CASES
    for module in (specs, tools, valves, hooks, pipes, actions, chats)
}
