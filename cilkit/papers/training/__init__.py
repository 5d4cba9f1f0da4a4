"""Learning from images: the classifier loop, the stream, exemplars and β."""
