"""Arms, a model and a budget that suit a sample of text and this machine."""

import math
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tokenstudy.arms.registry import arm_model, load_tokenizer, make_arm
from tokenstudy.corpora.documents import DOCUMENTS, write_documents
from tokenstudy.modelling.prompt import MARKERS
from tokenstudy.pools import cores
from tokenstudy.starter.sample import Sample
from tokenstudy.tasks.splits import Task
from tokenstudy.training.hardware import gpu_count

Arms = dict[str, dict[str, Any]]

_RESERVED_IDS = 259  # SentencePiece's bytes and special tokens
_COVERAGE = 0.9998  # a little over SentencePiece's, which gives each of those characters an entry
_FEW_WORDS = 500  # with fewer, byte-level BPE may run out of merges before it reaches the other arms' size
_BYTES_A_TOKEN = 4  # roughly, for the coarsest arm
_BYTES_AN_ENTRY = 150  # with less text than this behind each entry, most are seen too rarely to learn
_MAX_PASSES = 3
_BATCH = 32
_LONG_HEADER = 256


@dataclass(frozen=True)
class Machine:
    """The most that a first study should ask of this hardware."""

    description: str
    model: dict[str, int]
    text_bytes: int  # how much text tokenizers learn from
    vocabulary: int
    tokens: int  # for each arm's pretraining
    task_tokens: int  # for each fine-tuning
    task_rows: int


def this_machine() -> Machine:
    """Sizes for a first run of minutes rather than hours."""
    if gpu_count():
        model = {"layers": 6, "width": 384, "context": 256}
        return Machine("a GPU", model, 100_000_000, 32_000, 50_000_000, 100_000_000, 200_000)
    model = {"layers": 2, "width": 96, "context": 64}
    workers = min(cores(), 4)  # one arm each
    return Machine(f"{cores()} CPU cores", model, 10_000_000, 8_000, 250_000 * workers, 400_000 * workers, 20_000)


def rounded(number: float) -> int:
    """Down to two significant digits."""
    unit = 10 ** max(len(str(int(number))) - 2, 0)
    return int(number // unit * unit)


def choose_train(sample: Sample, machine: Machine) -> dict[str, Any]:
    """The `train` section: all the text, or where there is plenty, a quota shared out by size."""
    # Quotas take at most half of each corpus, which leaves room for whatever is held out.
    if sample.bytes < 2 * machine.text_bytes:
        return {"mix": list(sample.sizes)}
    shares = {name: round(size.bytes / sample.bytes, 2) for name, size in sample.sizes.items()}
    mix = {name: share for name, share in shares.items() if share} or dict.fromkeys(shares, 1)
    return {"mix": mix, "bytes": f"{machine.text_bytes // 10**6}MB"}


def choose_arms(sample: Sample, machine: Machine, has_code: bool) -> Arms:
    """The `arms` section: BPE, byte-level BPE and characters, and words or a smaller BPE where they suit."""
    floor = _RESERVED_IDS + sample.alphabet(_COVERAGE)
    # Half, because the words of held-out text and test rows are not learned.
    learned = min(sample.words // 2, sample.bytes // _BYTES_AN_ENTRY)
    large = max(rounded(min(floor + learned, max(machine.vocabulary, 1.5 * floor))), floor)
    small = rounded(floor + (large - floor) / 4)
    options = {"whitespace_pieces": True} if has_code else {}
    arms: Arms = {
        "bpe": {"kind": "bpe", "vocab_size": large, **options},
        "byte-bpe": {"kind": "byte-bpe", "vocab_size": large if sample.words > _FEW_WORDS else 256 + learned},
        "char": {"kind": "char", "unknown": "bytes"},
    }
    is_chinese = sample.scripts.get("Han", 0) > 0.5 and "Hiragana" not in sample.scripts
    if is_chinese:
        arms["words"] = {"kind": "word", "segmenter": "jieba", "vocab_size": large, "unknown": "chars"}
    elif floor < small < 0.6 * large:
        arms["bpe-small"] = {"kind": "bpe", "vocab_size": small, **options}
    return arms


def choose_tokens(sample: Sample, machine: Machine) -> int:
    """`training.tokens`: what the machine can do, within about three passes over the text."""
    return max(rounded(min(machine.tokens, _MAX_PASSES * sample.bytes / _BYTES_A_TOKEN)), 1000)


@dataclass(frozen=True)
class FineTuning:
    """Settings for the task models. `contexts` is in tokens, by task."""

    arms: list[str]  # those whose options fit a context that is worth paying for
    contexts: dict[str, int]
    max_steps: int
    seeds: list[int]


def choose_fine_tuning(tasks: dict[str, Task], arms: Arms, sample: Sample, machine: Machine) -> FineTuning:
    """Trains each arm on the sample, to see how long the tasks' sequences will be."""
    lengths = _sequence_lengths(tasks, arms, sample)
    longest = {arm: max(header for header, _ in by_task.values()) for arm, by_task in lengths.items()}
    kept = [arm for arm in arms if longest[arm] <= max(_LONG_HEADER, 1.5 * min(longest.values()))]
    contexts = {}
    for task in tasks:
        # The real tokenizers learn from a little less or more text, so their options may come out longer.
        needed = (1.15 * lengths[arm][task][0] + max(lengths[arm][task][1], 16) for arm in kept)
        contexts[task] = 16 * math.ceil(max(needed) / 16)
    steps = machine.task_tokens / (_BATCH * 0.7 * max(contexts.values()))
    # Fewer steps than this teach a model nothing, so long sequences give up seeds instead.
    return FineTuning(kept, contexts, max(rounded(steps), 300), [0, 1, 2] if steps >= 150 else [0])


def _sequence_lengths(tasks: dict[str, Task], arms: Arms, sample: Sample) -> dict[str, dict[str, tuple[int, int]]]:
    """By arm and task: the tokens that the options take, and the tokens that nine texts in ten fit in."""
    lengths: dict[str, dict[str, tuple[int, int]]] = {}
    with TemporaryDirectory(prefix="tokenstudy-") as scratch:
        documents = Path(scratch, DOCUMENTS)
        write_documents(documents, sample.documents)
        for arm, options in arms.items():
            # Falling back on characters, a word arm is never longer than they are, and they need no segmenter.
            stand_in = arms["char"] if options.get("unknown") == "chars" else options
            make_arm(arm_model(stand_in["kind"])(**stand_in), documents, Path(scratch, arm))
            encode = load_tokenizer(Path(scratch, arm)).encode_batch
            lengths[arm] = {}
            for name, task in tasks.items():
                header = MARKERS + sum(1 + len(ids) for ids in encode(list(option_words(task).values())))
                texts = sorted(map(len, encode([each.text for each in task.train[:1000]])))
                lengths[arm][name] = header, min(texts[len(texts) * 9 // 10], 256)
    return lengths


def option_words(task: Task) -> dict[str, str]:
    """`card_arrival` is cheaper to read, and means more to a model, as `card arrival`."""
    labels = sorted({each.label for each in task.train})
    words = {label: label.removeprefix("__label__").replace("_", " ").strip() or label for label in labels}
    return words if len(set(words.values())) == len(labels) else {label: label for label in labels}
