"""The head of `cilkit learn`. docs/learn.md has the maths."""
