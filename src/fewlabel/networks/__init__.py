"""Encoders, decoders and heads, in 2D and 3D."""

from fewlabel.networks.segmenter import Segmenter

__all__ = ["Segmenter"]
