"""jieba itself, and a process that serves it: a JSON list of texts in, a JSON list of word lengths out.

The process ends when its input closes, so it cannot outlive a parent that was killed.
"""

import json
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any


@cache
def _cutter() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # old escape sequences, and pkg_resources
        import jieba

    # `initialize` would log to stderr, and trust a marshalled cache in the shared temporary folder that is no quicker.
    cutter = jieba.Tokenizer()
    cutter.FREQ, cutter.total = cutter.gen_pfdict(cutter.get_dict_file())
    cutter.initialized = True
    return cutter


def word_lengths(texts: Sequence[str]) -> list[list[int]]:
    return [list(map(len, _cutter().cut(text))) for text in texts]


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for request in sys.stdin:
        print(json.dumps(word_lengths(json.loads(request))), flush=True)
