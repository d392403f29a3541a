"""The checker beside `ast.parse` plus one `ast.walk`: python benchmarks/checker.py [FOLDER]"""

import ast
import sys
import time
from collections.abc import Callable
from pathlib import Path

from nbtoolkit.checks import check_source
from nbtoolkit.core.source import Source

TOOL = '''
    async def look_up_{n}(self, word: str, __event_emitter__=None) -> str:
        """Look up a word.

        :param word: The word.
        """
        await __event_emitter__({{"type": "status", "data": {{"description": "", "done": False}}}})
        found = [part.strip() for part in word.split(",") if part]
        await __event_emitter__({{"type": "status", "data": {{"description": word, "done": True}}}})
        return json.dumps(found[:{n}])
'''


def measure(corpus: Path | None = None) -> list[tuple[str, float, float]]:
    """Each case's label, our seconds and the peer's seconds: the best of three, taken in turn."""
    cases = {f"check {lines:,} lines": [_plugin(lines)] for lines in (10_000, 20_000)}
    if corpus:
        sources = map(Source.from_file, sorted(corpus.rglob("*.py")))
        plugins = [source for source in sources if source.declared_classes and _parses(source)]
        cases[f"check {len(plugins)} plugin files"] = plugins
    rows = []
    for label, files in cases.items():
        rounds = [(_time(check_source, files), _time(_walk, files)) for _ in range(3)]
        rows.append((label, min(ours for ours, _ in rounds), min(peer for _, peer in rounds)))
    return rows


def _plugin(lines: int) -> Source:
    tools = "".join(TOOL.format(n=n) for n in range(lines // TOOL.count("\n")))
    return Source.from_text(f"import json\nclass Tools:{tools}", "large")


def _parses(source: Source) -> bool:
    try:
        ast.parse(source.text)
    except SyntaxError:
        return False
    return True


def _walk(source: Source) -> None:
    for _ in ast.walk(ast.parse(source.text)):
        pass


def _time(work: Callable[[Source], object], sources: list[Source]) -> float:
    began = time.process_time()
    for source in sources:
        work(source)
    return time.process_time() - began


if __name__ == "__main__":
    for label, ours, peer in measure(Path(sys.argv[1]) if sys.argv[1:] else None):
        print(f"{label}: {ours:.3f} s against {peer:.3f} s, {ours / peer:.1f}x")
