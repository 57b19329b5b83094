"""Encoders, decoders and heads, in 2D and 3D."""

from fewlabel.networks.heads import Classifier, Detector, Network, Segmenter

__all__ = ["Classifier", "Detector", "Network", "Segmenter"]
