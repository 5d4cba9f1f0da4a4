"""A learner as a checkpoint that timm or transformers loads with no code of ours."""
