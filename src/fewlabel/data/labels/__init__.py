"""What the values and colours of a set of masks mean."""

from fewlabel.data.labels.decide import decide
from fewlabel.data.labels.scheme import Label, Reading, Scheme
from fewlabel.data.labels.tally import Tally, take_tally

__all__ = ["Label", "Reading", "Scheme", "Tally", "decide", "take_tally"]
