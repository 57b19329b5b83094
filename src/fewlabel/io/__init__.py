"""A file to an array with its geometry, and back."""

from fewlabel.io.formats import read_header, read_raster, write_mask
from fewlabel.io.raster import Grid, Header, Raster, Source

__all__ = ["Grid", "Header", "Raster", "Source", "read_header", "read_raster", "write_mask"]
