"""Sentence embeddings, computed once for each text and model."""

from rubricmill.embeddings.embedder import Embedder

__all__ = ["Embedder"]
