"""The finder's tuned numbers. A model stores its own, so tuning never changes its answers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FinderConstants:
    """The defaults are for new models. Whoever changes one also raises the `version`.

    Lengths are in patches, and spreads are shares of a box's side.
    """

    version: int = 1

    # What is summed.
    grid: int = 28  # patches along a tile's side
    # The blocks at one, two and three times this share of the network's depth are read.
    dinov2_depth: float = 1 / 4
    siglip_depth: float = 1 / 6  # its later blocks have lost where things are
    block_width: int = 384  # a wider block's features are added up in pairs
    centre_spread: float = 0.2
    edge_width: float = 0.6
    smallest_object: float = 1.4  # a smaller one is learnt in a magnified tile

    # How it is solved.
    map_ridge: float = 1000
    box_ridge: float = 50
    size_range: float = 1.6  # classes whose sizes lie within this factor share their maps

    # From maps to boxes.
    least_score: float = 0.15
    vote_overlap: float = 0.6
    vote_power: float = 0.7  # how much of a score is the neighbours' agreement
    edge_spread: float = 0.15  # how far an edge may move to where its map is high
    edge_temperature: float = 0.2
    most_overlap: float = 0.45

    # From boxes to answers.
    even_score: float = 0.4  # at which a box is as likely to be an object as not
    score_gain: float = 10
    doubt_gain: float = 4  # log-odds lost as the familiarity falls from the threshold to 0
    # A segment may be any patch of background, so it counts by how familiar it is.
    segment_score_gain: float = 3
    segment_familiarity_gain: float = 15
    least_segment_familiarity: float = 0.55
    # From the patches' votes for a class, which sum to about 1, to its logit.
    dinov2_vote_gain: float = 8
    siglip_vote_gain: float = 0  # its head names objects far better than its early blocks do
    min_confidence: float = 0.35
