"""Checks `ww.hugging_face_attention` on every architecture in transformers."""
