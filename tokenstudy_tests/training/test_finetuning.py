import numpy as np

from tokenstudy.training.finetuning import fine_tune, row_batches, try_rates
from tokenstudy.training.task_model import TaskModel
from tokenstudy_tests.training.tiny import body_of, finetune_run, keyword_task


def test_a_model_learns_the_task_and_gives_the_same_answers_once_saved(tmp_path):
    test = keyword_task(seed=1)
    probabilities = fine_tune(body_of(), keyword_task(), test.rows, finetune_run(), tmp_path)
    assert np.mean(probabilities.argmax(1) == test.answers) > 0.95
    reloaded = TaskModel.load(tmp_path, test.option_positions, 16)
    np.testing.assert_allclose(reloaded.probabilities(test.rows.take(np.array([7]))), probabilities[[7]], atol=1e-6)


def test_each_epoch_meets_every_row_once():
    batches = list(row_batches(10, finetune_run(steps=5, batch=4)))
    assert [sorted(epoch) for epoch in np.concatenate(batches).reshape(2, 10).tolist()] == [list(range(10))] * 2


def test_rates_are_judged_on_rows_that_were_not_learned():
    runs = [finetune_run(rate) for rate in (1e-7, 0.007)]
    idle, working = try_rates(body_of, keyword_task(), runs, 0.3)
    assert idle["accuracy"] < 0.75 < 0.95 < working["accuracy"]
    noise = keyword_task(40)
    noise.answers[:] = np.random.default_rng(5).integers(2, size=40)
    (memorised,) = try_rates(body_of, noise, runs[1:], 0.5)
    assert memorised["accuracy"] < 0.8
