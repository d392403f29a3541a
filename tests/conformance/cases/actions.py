"""What pressing an action's button leaves on the reply."""

from dataclasses import dataclass

from realhost.client import Refused

from conformance import outcomes
from conformance.plugins import names_in, plugin

ACTIONS = plugin("actions")


@dataclass
class Press:
    name: str

    def on_host(self, host):
        ACTIONS.install(host)
        host.model.queue(self.name)
        turn, failure = host.turn("Hello!"), {}
        try:
            host.press(ACTIONS.id, turn)
        except Refused:
            failure = {"failed": True}
        return outcomes.stored_reply(host.stored(turn.chat_id, turn.message["id"])) | failure

    def on_nbtoolkit(self, model_server):
        reply = outcomes.our_reply(ACTIONS.load().call("action", self.name))
        return reply | ({"failed": True} if reply.pop("error", None) else {})


CASES = {name: Press(name) for name in names_in("actions", "FORMS")}
