"""Encoders, decoders and heads, in 2D and 3D."""

from fewlabel.networks.committee import Committee, as_one, members_of
from fewlabel.networks.heads import Classifier, Detector, Network, Segmenter

__all__ = ["Classifier", "Committee", "Detector", "Network", "Segmenter", "as_one", "members_of"]
