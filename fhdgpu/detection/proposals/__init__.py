"""Sources of rough poses that need no segmentation: keypoint matches and edge templates."""
