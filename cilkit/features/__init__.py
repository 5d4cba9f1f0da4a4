"""From photos to feature vectors, with no torch."""
