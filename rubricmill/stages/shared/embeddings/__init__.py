"""Sentence embeddings, computed once for each text and model."""

from rubricmill.stages.shared.embeddings.embedder import Embedder

__all__ = ["Embedder"]
