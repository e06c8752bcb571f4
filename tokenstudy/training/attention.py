"""Attention over whole rows, which needs a mask only in a local layer.

Under `torch.compile`, transformers writes out a mask for a decoder, and with an older torch for any model. That rules
out flash attention. It builds none for an attention that is not its own.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

WHOLE_ROWS = "tokenstudy_whole_rows"


def _attend(
    layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    if window := options.get("sliding_window"):  # it counts the token itself
        places = torch.arange(query.shape[2], device=query.device)
        mask = ((places[:, None] - places).abs() < window)[None, None]
    return sdpa_attention_forward(layer, query, key, value, mask, **options)


AttentionInterface.register(WHOLE_ROWS, _attend)
