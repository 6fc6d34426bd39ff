"""Runs the attention of Hugging Face models with `window_attention`."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise.ops.attention import checked_window, window_attention

OLDEST_TRANSFORMERS = "5.27"
# Options that some models pass to their attention, and that the kernels cannot honour.
_UNSUPPORTED = {
    "softcap": "capped scores",
    "position_bias": "a bias on the scores",
    "s_aux": "attention sinks",
    "sliding_window": "a sliding window of the model's own",
    "cu_seq_lens_q": "packed sequences",
}


def hugging_face_attention(window: int | None = None) -> str:
    """Register `ww.ops.window_attention` with the transformers library, and return its name there.

        model.set_attn_implementation(ww.hugging_face_attention(window=256))

    A token sees `window` others on each side, or only before it in a causal model. With None, or
    a window that covers the text, the model computes what it did before.

    Padded batches, grouped heads, gradients and generation with the default cache all work.
    Each generated token costs as much as a whole window of queries, since the kernels take as many
    queries as keys. They never store the weights, so `output_attentions` gives none. Whatever else
    they cannot compute raises a ValueError.
    """
    window = None if window is None else checked_window(window)
    try:
        import transformers
        from transformers.utils.versions import require_version

        require_version(f"transformers>={OLDEST_TRANSFORMERS}")
    except ImportError as error:
        advice = f'pip install "transformers>={OLDEST_TRANSFORMERS}"'
        raise ImportError(f"hugging_face_attention needs transformers: {advice}") from error

    name = "warpwise" if window is None else f"warpwise_window_{window}"
    transformers.AttentionInterface.register(name, partial(_attend, window=window))
    # With no mask function under the same name, transformers would drop the padding unannounced.
    transformers.AttentionMaskInterface.register(name, _key_mask)
    return name


def _key_mask(
    *,
    q_length: int,
    kv_length: int,
    mask_function: Any,
    q_offset: int = 0,
    kv_offset: int = 0,
    attention_mask: Tensor | None = None,
    **others: Any,
) -> Tensor | None:
    """[batch, keys], True for a real token: the kernels need no [queries, keys] mask."""
    from transformers.masking_utils import bidirectional_mask_function, causal_mask_function

    if mask_function not in (causal_mask_function, bidirectional_mask_function):
        raise _refusal("packed sequences, or a mask pattern of the model's own")
    if mask_function is causal_mask_function and q_offset + q_length != kv_offset + kv_length:
        raise _refusal("a static cache: use the default, dynamic one")
    return None if attention_mask is None else attention_mask[:, kv_offset : kv_offset + kv_length]


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    *,
    window: int | None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Takes [batch, heads, length, dim], and gives [batch, length, heads, dim] and no weights."""
    _check_options(attention_mask, dropout, options)
    causal = bool(getattr(module, "is_causal", True) if is_causal is None else is_causal)
    queries, keys = query.shape[2], key.shape[2]
    if queries != keys:
        if not causal or queries > keys:
            raise _refusal("cross-attention between sequences of different lengths")
        # The earlier keys come from a cache. Drop those that no window reaches, and give the
        # rest a query of zeros each, so that queries and keys line up.
        first = 0 if window is None else max(keys - queries - window, 0)
        key, value = key[:, :, first:], value[:, :, first:]
        attention_mask = None if attention_mask is None else attention_mask[:, first:]
        query = F.pad(query, (0, 0, keys - first - queries, 0))
    out = window_attention(
        query, key, value, window, causal=causal, scale=scaling, key_mask=attention_mask
    )
    return out[:, :, -queries:].transpose(1, 2).contiguous(), None


def _check_options(mask: Tensor | None, dropout: float, options: dict[str, Any]) -> None:
    if mask is not None and mask.ndim != 2:
        raise _refusal("a mask for each query: pass an attention_mask of shape [batch, length]")
    if dropout:
        raise _refusal("dropout: call model.eval(), or set the attention's dropout to 0")
    for option, meaning in _UNSUPPORTED.items():
        if options.get(option) is not None:
            raise _refusal(f"{meaning} ({option})")


def _refusal(what: str) -> ValueError:
    return ValueError(f"window_attention does not support {what}")
