"""Learning from unlabelled photos, by guessing their labels. docs/upgrading.md has the method."""
