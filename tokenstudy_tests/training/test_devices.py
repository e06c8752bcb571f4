import threading

import numpy as np
import pytest
import torch

from tokenstudy.errors import InputError, TokenstudyError
from tokenstudy.training import devices
from tokenstudy.training.finetuning import fine_tune
from tokenstudy.training.pretraining import Trainer, pretrain
from tokenstudy.training.runs import Runtime
from tokenstudy_tests.training import tiny


def test_a_run_planned_for_cuda_is_refused_without_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with (
        pytest.raises(InputError, match="planned for CUDA"),
        devices.claim(Runtime(device="cuda"), if_out_of_memory=""),
    ):
        pass


def test_running_out_of_memory_gets_advice():
    with pytest.raises(TokenstudyError, match=r"out of memory on cpu\. Lower it"):  # noqa: SIM117
        with devices.claim(Runtime(), if_out_of_memory="Lower it."):
            torch.empty(2**60, dtype=torch.uint8)


def test_each_holder_gets_its_own_device_and_the_next_one_waits(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "POLL_SECONDS", 0.01)
    locks, taken = [tmp_path / "0", tmp_path / "1"], []

    def third():
        with devices.first_free(locks, wait=True) as place:
            taken.append(place)

    waiter = threading.Thread(target=third)
    with devices.first_free(locks, wait=True) as first:
        with devices.first_free(locks, wait=True) as second:
            with pytest.raises(TokenstudyError, match="in use"), devices.first_free(locks, wait=False):
                pass
            waiter.start()
            waiter.join(0.1)
            assert (first, second, taken) == (0, 1, [])
        waiter.join(10)
    assert taken == [1]


def test_bfloat16_takes_steps_close_to_float32s():
    losses = []
    for precision in ("float32", "bfloat16"):
        trainer = Trainer(tiny.counting_corpus(), tiny.run_of(tokens=640, precision=precision), torch.device("cpu"))
        for step in range(5):
            trainer.step(step)
        losses.append(trainer.evaluate(tiny.counting_corpus().held_out).loss)
    assert 0 < abs(losses[0] - losses[1]) < 0.05


@pytest.mark.cuda
@pytest.mark.parametrize("architecture", ["modernbert", "llama"])
def test_compiled_pretraining_learns_on_cuda(architecture, tmp_path):
    corpus, run = tiny.counting_corpus(), tiny.run_of(architecture, 10_000, device="cuda")
    trained = pretrain(corpus, run, corpus.held_out, tmp_path, tmp_path, 0)
    assert trained.evaluation.loss < trained.evaluation.unigram_loss - 1


@pytest.mark.cuda
def test_a_full_size_step_on_cuda_never_waits_for_the_device():
    model = {"layers": 6, "width": 384, "context": 128}
    run = tiny.run_of("bert", 10**6, device="cuda", model=model, pretrain={"batch": 128})
    with devices.claim(run.runtime, if_out_of_memory="") as device:
        trainer = Trainer(tiny.counting_corpus(), run, device)
        for step in range(5):
            trainer.step(step)
        torch.cuda.set_sync_debug_mode("error")
        try:
            trainer.step(5)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert all(weight.isfinite().all() for weight in trainer.model.parameters())


@pytest.mark.cuda
@pytest.mark.parametrize("head", tiny.CHOICES)
def test_fine_tuning_learns_on_cuda(head):
    train, test = tiny.keyword_task(head=head), tiny.keyword_task(seed=1, head=head)
    probabilities = fine_tune(tiny.body_of(), train, test.rows, tiny.finetune_run(device="cuda"), None)
    assert np.mean(probabilities.argmax(1) == test.answers) > 0.95
