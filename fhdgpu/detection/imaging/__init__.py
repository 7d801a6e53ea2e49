"""Image primitives of detection: plane transforms, pyramids, and the cut-outs and renderings of views."""
