"""The steps of MEMORI: segmenting a scene, grouping its regions, and aligning views with the groups."""
