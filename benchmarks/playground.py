"""How soon the playground works, and how long a keystroke's answer takes, in headless Chromium."""

import gzip
import json
import os
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode

import psutil

from benchmarks.rows import Row
from tokenstudy import open_tokenizer
from tokenstudy_tests.browser import new_page
from tokenstudy_tests.web.serving import Server, serving

TOKENIZERS = (
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)
LANGUAGES = {"en": "English", "zh": "Chinese", "ar": "Arabic"}
CHARACTERS = 2_000
SETTLED = "#cuts[aria-busy=false]"

# From the key to the server's answer, and to the end of the frame that draws it.
KEYSTROKE = """async ([key, at]) => {
  const [box, cuts] = ["text", "cuts"].map((id) => document.getElementById(id));
  performance.clearResourceTimings();
  box.focus();
  box.setSelectionRange(at, at);
  const started = performance.now();
  document.execCommand("insertText", false, key);
  await new Promise((done) => new MutationObserver(() => cuts.ariaBusy === "false" && done())
    .observe(cuts, { attributes: true }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const drawn = performance.now() - started;
  return [performance.getEntriesByType("resource").at(-1).responseEnd - started, drawn];
}"""


def text_in(language: str) -> str:
    with gzip.open(Path(os.environ["TOKENSTUDY_CORPORA"], f"parallel/pud.{language}.jsonl.gz")) as file:
        return " ".join(json.loads(line)["text"] for line in file)[:CHARACTERS]


def processor_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def start(page: Any, folder: Path) -> tuple[float, float]:
    """From the command to a page with pieces on it: by the clock, and the server's processor time."""
    started = time.perf_counter()
    with serving(["-t", TOKENIZERS[0]], folder, folder / "output") as server:
        page.goto(server.url)
        page.wait_for_selector("#cuts .piece")
        return time.perf_counter() - started, processor_seconds([psutil.Process(server.process.pid)])


def keystrokes(page: Any, server: Server, language: str, count: int) -> Row:
    text = text_in(language)
    page.goto("about:blank")
    page.goto(f"{server.url}#{urlencode({'t': TOKENIZERS, 'text': text}, doseq=True)}")
    page.wait_for_selector(SETTLED)
    pieces = page.locator("#cuts .piece").count()
    children = psutil.Process().children(recursive=True)
    groups = [psutil.Process(server.process.pid)], [each for each in children if "--type=renderer" in each.cmdline()]
    before = list(map(processor_seconds, groups))
    timings = [page.evaluate(KEYSTROKE, [key, len(text) // 2 + at]) for at, key in enumerate(text[:count])]
    serving_ms, drawing_ms = (1000 * (processor_seconds(g) - b) / count for g, b in zip(groups, before, strict=True))
    answered, drawn = map(statistics.median, zip(*timings, strict=True))
    return Row(
        f"a keystroke, five tokenizers, {CHARACTERS:,} characters of {LANGUAGES[language]} ({pieces:,} pieces)",
        f"answered in {answered:.0f} ms, drawn in {drawn:.0f} ms",
        "",
        f"processor time: server {serving_ms:.0f} ms, page {drawing_ms:.0f} ms",
        "drawn in 100 ms",
        drawn < 100,
    )


def measure(quick: bool) -> list[Row]:
    for name in TOKENIZERS:
        open_tokenizer(name)  # so that no download is timed
    with TemporaryDirectory() as scratch, new_page(1280, 900) as page:
        page.set_default_timeout(180_000)
        starts = [start(page, Path(scratch)) for _ in range(1 if quick else 5)]
        seconds, processor = map(statistics.median, zip(*starts, strict=True))
        work = f"`serve -t {TOKENIZERS[0]}`, cached, to a page with pieces"
        rows = [Row(work, f"{seconds:.2f} s", "", f"processor time: server {processor:.2f} s", "3 s", seconds < 3)]
        with serving([], scratch, Path(scratch, "output")) as server:
            return rows + [keystrokes(page, server, language, 3 if quick else 30) for language in LANGUAGES]
