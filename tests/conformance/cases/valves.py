"""Which valve values are accepted, and what a call then sees."""

import warnings

from realhost.client import Refused

import nbtoolkit
from conformance.cases.tools import ToolCall
from conformance.plugins import plugin


class Valves(ToolCall):
    def __init__(self, base="Reports", user=None, **values):
        super().__init__(
            plugin("valves", valves=values, user_valves=user, Tools=base), "report", {}
        )

    def on_host(self, host):
        try:
            return super().on_host(host)
        except Refused as refusal:
            assert "/update: 400" in str(refusal)
            return "refused"

    def on_nbtoolkit(self, model_server):
        try:
            # We warn where None falls back to a default.
            with warnings.catch_warnings(action="ignore"):
                return super().on_nbtoolkit(model_server)
        except nbtoolkit.ValveError:
            return "refused"


CASES = {
    "defaults": Valves(),
    "set": Valves(limit=5, unit="f", tags=["a"], user={"colour": "blue"}),
    "converted": Valves(limit="5", ratio="2", on="yes", user={"size": "4"}),
    "validator": Valves(loud="quiet"),
    "None over a default": Valves(note=None, limit=None, user={"size": None}),
    "out of bounds": Valves(limit=0),
    "not a choice": Valves(unit="k"),
    "text for a list": Valves(tags="a,b"),
    "number for text": Valves(note=1),
    "bad user valve": Valves(user={"size": "big"}),
    "no valves attribute": Valves("NeverAssigns", limit=5),
    "set in __init__": Valves("SetsInInit"),
}
