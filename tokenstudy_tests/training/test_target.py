"""A target's figures, against transformers' own models and torch's FLOP counter."""

import pytest
import torch
from pydantic import ValidationError
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM

from tokenstudy.errors import InputError
from tokenstudy.modelling.target_source import read_config
from tokenstudy.study.decision import DecisionSpec
from tokenstudy.study.target import TargetSpec
from tokenstudy.training.published_target import published_target
from tokenstudy.training.target import Target

CONTEXT, ENTRIES = 48, 700
SIZES = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4, "vocab_size": 100}
SIZES |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
GROUPED = SIZES | {"num_key_value_heads": 2, "intermediate_size": 96}
CONFIGS = {
    "gpt2": SIZES,
    "llama": GROUPED | {"tie_word_embeddings": False},
    "qwen3": GROUPED | {"head_dim": 32, "tie_word_embeddings": True},
    "phi": GROUPED,
    "gpt_bigcode": SIZES | {"multi_query": True},
    "mixtral": GROUPED | {"num_local_experts": 4, "num_experts_per_tok": 1},
    "bert": SIZES | {"intermediate_size": 96},
}


def observed(kind):
    """Parameters, FLOPs for a token and cache bytes for a token, of a real model with another vocabulary."""
    config = AutoConfig.for_model(kind, **CONFIGS[kind] | {"vocab_size": ENTRIES})
    auto = AutoModelForMaskedLM if kind == "bert" else AutoModelForCausalLM
    model = auto.from_config(config, attn_implementation="eager", experts_implementation="eager")
    with FlopCounterMode(display=False) as counter:
        said = model(torch.arange(CONTEXT)[None])
        said.logits.sum().backward()
    layers = said.past_key_values.layers if "past_key_values" in said else []
    cached = sum(layer.keys.numel() + layer.values.numel() for layer in layers)
    return model.num_parameters(), counter.get_total_flops() / CONTEXT, 2 * cached / CONTEXT


def figures(target):
    parameters = target.body_parameters + ENTRIES * target.entry_parameters
    return parameters, pytest.approx(target.token_flops(ENTRIES), rel=0.02), target.cache_bytes


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_config_gives_the_real_models_parameters_flops_and_cache(kind):
    written = AutoConfig.for_model(kind, **CONFIGS[kind]).to_dict()
    assert observed(kind) == figures(published_target(written, TargetSpec(model=kind, context=CONTEXT)))


def test_a_shape_is_a_llama():
    shape = TargetSpec(layers=2, width=64, heads=4, kv_heads=2, feed_forward=96, context=CONTEXT, tied=False)
    assert observed("llama") == figures(Target.of(shape))


@pytest.mark.hub
@pytest.mark.parametrize(
    ("model", "parameters"),
    [("openai-community/gpt2", 124_439_808), ("HuggingFaceTB/SmolLM2-135M-Instruct", 134_515_008)],
)
def test_published_models_have_their_known_sizes(model, parameters):
    written = read_config(model, None)
    target = published_target(written, TargetSpec(model=model))
    assert target.body_parameters + written["vocab_size"] * target.entry_parameters == parameters
    assert target.context == written.get("n_positions", 8192)


def test_a_size_gives_a_usual_shape_and_the_published_estimate():
    billion = Target.of(DecisionSpec(target="1B").target)
    assert (billion.layers, billion.width, billion.context, billion.body_parameters) == (20, 2048, 4096, 10**9)
    assert billion.estimated_vocab_size == 27_000
    # The paper's own figure, for its width at that size.
    assert Target(32, 4096, 4096, True, 7 * 10**9, 4096, 0, 0).estimated_vocab_size == 67_000


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"layers": 2, "width": 100, "heads": 3}, "3 heads do not divide the width 100"),
        ({"layers": 2, "width": 96, "heads": 6, "kv_heads": 4}, "4 kv_heads do not divide"),
        ({"width": 96}, "both `layers` and `width`"),
        ({"parameters": "1B", "width": 96}, "give one of"),
        ({}, "give one of"),
    ],
)
def test_a_shape_that_cannot_be_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        TargetSpec(**keys)


@pytest.mark.parametrize(
    "written",
    [
        {"model_type": "own-code", "auto_map": {"AutoConfig": "configuration.Own"}},
        {"model_type": "t5", "is_encoder_decoder": True},
        {"model_type": "gpt2", "n_embd": 100, "n_head": 3},
    ],
)
def test_a_config_that_cannot_be_sized_asks_for_a_shape(written):
    with pytest.raises(InputError, match="Give its shape instead"):
        published_target(written, TargetSpec(model="theirs"))
