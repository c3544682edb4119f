"""Markets mirrored from outside exchanges."""
