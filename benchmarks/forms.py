"""Building and showing a valve form, beside ipyautoui, for the same model in the same kernel."""

import functools
import tempfile
from collections.abc import Iterator

from support import Kernel, running_kernel

from benchmarks import plugins
from benchmarks.timing import Row, medians

_OURS = "%valves kit"
_PEER = "display(AutoUi(kit.instance.Valves))"


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, running_kernel(folder) as kernel:
        kernel.run("import time\nfrom ipyautoui import AutoUi")
        for size in (30, 300):
            messages: dict[str, int] = {}
            sides = [
                functools.partial(_build, kernel, size, code, messages) for code in (_OURS, _PEER)
            ]
            ours, peer = medians(7 if size == 30 else 3, *sides)
            yield f"A form of {size} fields", ours, peer
            yield f"Its messages ({size} fields)", messages[_OURS], messages[_PEER]


def _build(kernel: Kernel, size: int, code: str, messages: dict[str, int], number: int) -> float:
    kernel.run(f"kit = nbtoolkit.loads({plugins.toolkit(number, valves=size)!r})")
    cell = f"began = time.perf_counter()\n{code}\ntook = time.perf_counter() - began"
    kernel.run(cell, watched=True)
    assert kernel.reply["status"] == "ok", kernel.reply
    assert f"valve_{size - 1}" in str(kernel.messages).lower().replace("valve ", "valve_")
    messages[code] = sum(message["msg_type"].startswith("comm") for message in kernel.messages)
    return float(kernel.text("took"))
