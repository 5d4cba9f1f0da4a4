"""The head of a classifier that was made elsewhere, with classes added to it."""
