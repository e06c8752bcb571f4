"""Peak memory of `compare`, `audit` and `lengths` at ten times as many documents, each in a process of its own.

No document is repeated, so whatever remembers words meets new ones to the end.
"""

import json
import os
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import tokenstudy
from benchmarks.meters import peak_megabytes
from benchmarks.rows import Row
from benchmarks.texts import mixed_text
from tokenstudy.pools import ONE_THREAD
from tokenstudy.readers.locating import package_folder

TOKENIZERS = ["openai-community/gpt2", str(package_folder("mistral_common") / "data/tokenizer.model.v1")]
MAX_RATIO = 1.3


def peak_of(function: str, file: Path) -> float:
    command = [sys.executable, "-m", "benchmarks.memory", function, str(file)]
    return float(subprocess.check_output(command, env=os.environ | ONE_THREAD, cwd=Path(__file__).parents[1]))


def measure(quick: bool) -> list[Row]:
    texts = mixed_text((1 if quick else 30) * 10**6)
    random.Random(0).shuffle(texts)  # so that both sizes have the same mixture
    rows = []
    with TemporaryDirectory() as scratch:
        files = {count: Path(scratch, f"{count}.jsonl") for count in (len(texts) // 10, len(texts) // 10 * 10)}
        for count, file in files.items():
            file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts[:count]))
        for function in ("compare", "audit", "lengths"):
            peaks = {count: peak_of(function, file) for count, file in files.items()}
            small, large = (f"{count:,} documents: {peak:.0f} MB" for count, peak in peaks.items())
            ratio = peaks[max(peaks)] / peaks[min(peaks)]
            work = f"peak memory of `{function}`, GPT-2 and Mistral v1, {1 if quick else 30} MB"
            rows.append(Row(work, large, small, f"{ratio:.2f}×", f"at most {MAX_RATIO}×", ratio <= MAX_RATIO))
    return rows


if __name__ == "__main__":
    getattr(tokenstudy, sys.argv[1])(TOKENIZERS, sys.argv[2], notify=lambda notice: None)
    print(peak_megabytes())
