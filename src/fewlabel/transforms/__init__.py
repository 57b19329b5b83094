"""Tb and Te on batches shaped (images, channels, *spatial) with values in [0, 1].

A transform is first drawn, which fixes its parameters for each image, and then applied.
Applying is pure, so one draw can move an image and its target alike.
"""

from fewlabel.transforms.extreme import Extreme, ExtremeDraw
from fewlabel.transforms.mild import Mild, MildDraw

__all__ = ["Extreme", "ExtremeDraw", "Mild", "MildDraw"]
