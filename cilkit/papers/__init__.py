"""The papers' side, which trains networks in torch: the stages, methods and experiments."""
