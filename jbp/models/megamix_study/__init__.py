"""Young et al.'s Megamix, on the face model."""
