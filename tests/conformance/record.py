"""Records what the real host does in every case. From `tests/`: python -m conformance.record"""

import json
import sys
from functools import cache
from pathlib import Path

from realhost.server import running_host

from conformance.cases import TOPICS
from conformance.outcomes import steady

FOLDER = Path(__file__).with_name("recorded")


@cache
def recorded(topic):
    return json.loads((FOLDER / f"{topic}.json").read_text(encoding="utf-8"))


def record(host, topic):
    seen = {}
    for name, case in TOPICS[topic].items():
        host.reset()
        seen[name] = steady(case.on_host(host))
    text = json.dumps(seen, indent=1, ensure_ascii=False, sort_keys=True)
    (FOLDER / f"{topic}.json").write_text(f"{text}\n", encoding="utf-8")


if __name__ == "__main__":
    with running_host() as started:
        for wanted in sys.argv[1:] or TOPICS:
            record(started, wanted)
