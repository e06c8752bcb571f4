"""A few real steps on this machine, from which the time of a whole run is estimated."""

import statistics
import time

import numpy as np

from tokenstudy.training.devices import claim, wait_for
from tokenstudy.training.ids import Sequences, TokenCorpus
from tokenstudy.training.pretraining import MEMORY_ADVICE, Trainer
from tokenstudy.training.runs import PretrainRun
from tokenstudy.training.speed import CALIBRATED_VOCABULARIES, Speed

STEPS = 4  # the first only warms up
MAX_CPU_STEP_TOKENS = 1024


def random_corpus(vocab_size: int, documents: int = 64, length: int = 256) -> TokenCorpus:
    """Speed does not depend on what the ids are."""
    ids = Sequences.of(np.random.default_rng(0).integers(vocab_size, size=(documents, length)).tolist())
    return TokenCorpus(vocab_size, ids, ids)


def calibrate(run: PretrainRun) -> Speed:
    """Compiling would take longer than the whole calibration, so a compiled run is faster than this says."""
    batch = (
        min(run.batch, max(1, MAX_CPU_STEP_TOKENS // run.shape.context)) if run.runtime.device == "cpu" else run.batch
    )
    run = run.model_copy(update={"batch": batch, "tokens": STEPS * batch * run.sequence_tokens, "compile": False})
    per_token, per_update = [], []
    with claim(run.runtime, if_out_of_memory=MEMORY_ADVICE, wait=False) as device:
        for vocab_size in CALIBRATED_VOCABULARIES:
            trainer, laps = Trainer(random_corpus(vocab_size), run, device), [time.perf_counter()]
            for step in range(STEPS):
                for part in (trainer.find_gradients, trainer.optimizers.step):
                    part(step)
                    wait_for(device)
                    laps.append(time.perf_counter())
            seconds = np.diff(laps)[2:].tolist()
            per_token.append(statistics.median(seconds[::2]) / run.step_tokens)
            per_update.append(statistics.median(seconds[1::2]))
    return Speed(per_token=per_token, per_update=per_update)
