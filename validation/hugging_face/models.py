"""A tiny random model of any architecture, and inputs for it.

No one rule shrinks every configuration, so each function here offers several, to try in turn.
"""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.models.auto.configuration_auto import CONFIG_MAPPING
from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

BATCH, LENGTH = 2, 12
# So little that every query has a key in its window. With none, eager attention gives rubbish.
PADDING = 2
_MOST_PARAMETERS = 100_000_000

# The names that configurations have for each size.
_WIDTHS = """hidden_size d_model n_embd dim embed_dim hidden_dim embedding_size word_embed_proj_dim
    cross_attention_hidden_size encoder_hidden_size decoder_hidden_size out_hidden_size
    output_hidden_size"""
_HEAD_SIZES = "head_dim d_kv kv_channels v_head_dim global_head_dim qk_head_dim attention_head_dim"
_HALF_HEAD_SIZES = "qk_rope_head_dim qk_nope_head_dim rotary_dim"
_DEPTHS = """num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers depth
    num_decoder_layers"""
_ALWAYS = {
    64: "vocab_size vocab_size_per_layer_input",
    32: """projection_dim intermediate_size ffn_dim d_ff encoder_ffn_dim decoder_ffn_dim mlp_dim
        moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size
        ffn_hidden_size intermediate_size_mlp expert_ffn_hidden_size dense_intermediate_size
        decoder_intermediate_size q_lora_rank kv_lora_rank""",
    8: "hidden_size_per_layer_input mamba_chunk_size mamba_d_state",
    5: "sliding_window local_attention attention_chunk_size",
    4: """num_experts num_local_experts n_routed_experts moe_num_experts block_size
        num_global_tokens num_queries""",
    2: """num_attention_heads n_head n_heads num_heads num_key_value_heads encoder_attention_heads
        decoder_attention_heads encoder_num_attention_heads decoder_num_attention_heads
        encoder_num_key_value_heads decoder_num_key_value_heads num_experts_per_tok moe_topk moe_k
        mamba_n_heads linear_num_key_heads linear_num_value_heads""",
    1: "n_group topk_group n_shared_experts",
}
# For what a default configuration leaves as None.
_NEEDED = {
    "vocab_size": 64,
    "num_experts_per_tok": 2,
    "n_routed_experts": 4,
    "n_shared_experts": 1,
    "num_key_value_heads": 2,
    "num_experts": 4,
    "prediction_length": 4,
    "attn_layer_indices": [1],
    "vocabulary_map": {"<image>": 63},
}
_DERIVED = {"out_features", "out_indices", "stage_names", "per_layer_config", "mamba_d_head"}


def model_class(kind: str) -> Any:
    """The class without a head, or None if it does not take an attention implementation."""
    stem = CONFIG_MAPPING[kind].__name__.removesuffix("Config")
    listed = MODEL_MAPPING_NAMES.get(kind, ())
    names = [listed] if isinstance(listed, str) else list(listed)
    for name in [*names, f"{stem}Model", f"{stem}ForConditionalGeneration", f"{stem}ForCausalLM"]:
        found: Any = getattr(transformers, name, None)
        if hasattr(found, "_can_set_attn_implementation"):
            return found if found._can_set_attn_implementation() else None
    return None


def small_settings(kind: str) -> Iterator[dict[str, Any]]:
    """Smallest first. Some models need their own depth, their own size of head, or all widths."""
    usual = CONFIG_MAPPING[kind]().to_dict()
    for head, shallow in itertools.product((16, 128, 64), (True, False)):
        names = [*_ALWAYS.items(), (2 * head, f"{_WIDTHS} image_size"), (head, _HEAD_SIZES)]
        names += [(head // 2, _HALF_HEAD_SIZES), (2, _DEPTHS if shallow else "")]
        yield _shrunk(usual, {name: size for size, some in names for name in some.split()})
    yield _shrunk(usual, {"vocab_size": 64} | dict.fromkeys(_DEPTHS.split(), 2))


def _shrunk(settings: dict[str, Any], sizes: dict[str, int]) -> dict[str, Any]:
    """A size is only ever lowered."""
    small = {}
    depth = settings.get("num_hidden_layers") if "num_hidden_layers" in sizes else None
    for name, value in settings.items():
        if isinstance(value, dict):
            value = _shrunk(value, sizes)
        elif type(value) is int and str(name).endswith("_token_id") and value > 3:
            value = 0 if name == "pad_token_id" else 63
        elif type(value) is int:
            value = min(value, sizes.get(name, value))
        elif value is None and name in _NEEDED:
            value = _NEEDED[name]
        elif value is None and name == "head_dim":
            value = sizes.get(name)
        elif isinstance(value, list) and value and len(value) == depth:
            # One entry for each layer. Keep two that differ, as a sliding and a full one do.
            value = [value[0], next((each for each in value if each != value[0]), value[0])][:depth]
        if name not in _DERIVED:
            small[name] = value
    return small


def tiny_model(kind: str, settings: dict[str, Any]) -> Any:
    """In evaluation mode, on eager attention."""
    config = CONFIG_MAPPING[kind].from_dict(settings, attn_implementation="eager")
    build = model_class(kind)
    with torch.device("meta"):
        if (count := build(config).num_parameters()) > _MOST_PARAMETERS:
            raise MemoryError(f"it still has {count:,} parameters")
    model = build(config).float().eval()
    with torch.no_grad():  # the usual small weights and closed gates would hide a wrong mask
        for weight in model.parameters():
            if weight.ndim >= 2 and weight.is_floating_point() and weight.numel():
                weight.normal_(std=weight[0].numel() ** -0.5)
            elif weight.is_floating_point():
                weight.add_(0.2 * torch.rand_like(weight))
    return model


def possible_inputs(model: Any) -> Iterator[dict[str, Tensor]]:
    """Text, images or sound, as far as the model's `forward` has parameters for them."""
    takes, config = inspect.signature(model.forward).parameters, model.config
    vision = getattr(config, "vision_config", config)
    audio = getattr(config, "encoder_config", config)

    def size(of: Any, *names: str, default: int) -> int:
        values = [getattr(of, name, None) for name in names]
        return next((value for value in values if type(value) is int), default)

    text = {"input_ids": torch.randint(4, 30, (BATCH, LENGTH))}
    side = size(vision, "image_size", default=64)
    image = torch.randn(BATCH, size(vision, "num_channels", default=3), side, side)
    frames = size(config, "num_frames", "frames_per_clip", default=2)
    video = torch.stack([image.roll(frame, -1) for frame in range(frames)], dim=1)
    patch = 3 * size(vision, "temporal_patch_size", default=1)
    patch_side = size(vision, "patch_size", default=14)
    patches = torch.randn(32, patch * patch_side**2)
    grid = {"grid_thw": torch.tensor([[1, 4, 4]] * 2)}
    bins = size(audio, "num_mel_bins", "feature_size", "input_feat_per_channel", default=80)
    steps = 2 * size(config, "max_source_positions", default=48)
    embeddings = torch.randn(BATCH, LENGTH, size(config, "hidden_size", default=32))
    for inputs in (
        text | {"pixel_values": image},
        text,
        {"pixel_values": image},
        {"pixel_values": video},
        {"pixel_values_videos": video},
        {"pixel_values": patches} | grid,
        {"pixel_values": patches.view(32, patch, -1).unflatten(2, (patch_side, -1))} | grid,
        {"hidden_states": patches} | grid,
        {"input_values": torch.randn(BATCH, 4000)},
        {"input_values": torch.randn(BATCH, 1, 4000)},
        {"input_values": torch.randn(BATCH, size(config, "max_length", default=96), bins)},
        {"input_features": torch.randn(BATCH, 96, bins)},
        {"input_features": torch.randn(BATCH, bins, steps)},
        {"inputs_embeds": embeddings},
    ):
        if set(inputs) <= set(takes):
            if "decoder_input_ids" in takes:  # as long as the encoder's, which the kernels need
                inputs = inputs | {"decoder_input_ids": torch.randint(4, 30, (BATCH, LENGTH))}
            yield inputs


def with_padding(inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """The second sequence ends early."""
    first = next(iter(inputs.values()))
    mask = torch.ones(first.shape[:2], dtype=torch.int64, device=first.device)
    mask[1, -first.shape[1] * PADDING // LENGTH :] = 0
    return inputs | {"attention_mask": mask}
