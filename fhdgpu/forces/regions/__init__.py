"""Boxes, polygons and masks behind one interface, `Regions`, and the readers that make them."""

from .base import Regions, unit_vectors
from .boxes import BoxRegions, looks_like_boxes, read_boxes
from .geometries import describes_itself, read_geometries
from .polygons import PolygonRegions
from .rasters import RasterRegions
from .run_lengths import crop_run_lengths, run_lengths_of
