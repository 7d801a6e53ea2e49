"""Detection of known objects in a scene, from one or more views of each.

Three sources propose poses of views: keypoints, edges and groups of regions. One verification refines and scores
the poses, and one selection resolves overlaps. Throughout the package, an object's *size* is the square root of its
area in pixels, a *view* is one known image of an object, and a view's *id* is its row in the database.

Each subpackage imports only from those before it:

- `ops`: compiled loops, and the search among rows of bytes.
- `imaging`: transforms, image pyramids, and views' cut-outs and renderings.
- `proposals`: poses from keypoints and from edges.
- `regions`: the steps of MEMORI, the method that segments a scene and groups its regions.
- `database`: what `Detector.fit` learns from the views.
- `verification`: refining a pose and giving it a confidence.

The modules beside them put these together for one scene. The search runs on the CPU.
"""

from .coco import run_lengths
from .detector import Detector
from .results import Detection, SceneReport
