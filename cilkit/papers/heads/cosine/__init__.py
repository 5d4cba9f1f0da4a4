"""The head of `cilkit learn`. docs/learn.md has the maths, and where its constants come from."""
