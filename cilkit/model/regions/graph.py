"""`proposals.py` and the naming of `finding.py` again, as ONNX operators, for one tile."""

import math

import numpy as np
from onnx import helper

from cilkit.features.graphs.builder import Builder, Operand, integers, number
from cilkit.model.regions import proposals
from cilkit.model.regions.describing import BIAS, Describer, patch_centres
from cilkit.model.regions.finder import Finder


class FinderGraph:
    """Its methods take and give the names of values."""

    def __init__(self, graph: Builder, finder: Finder, describer: Describer) -> None:
        self._graph = graph
        self._finder = finder
        self._describer = describer
        self._constants = describer.constants

    def candidates(self, patches: str, min_confidence: float) -> tuple[str, str, str]:
        """Boxes in patches, their log-odds, and their votes. The best is there however weak."""
        add, constants = self._add, self._constants
        vectors = self._vectors(patches)
        guesses, central, kinds = self._guesses(vectors)
        boxes, scores = self._voted(guesses, central)
        kept = self._strongest(boxes, scores, proposals.VOTED_OVERLAP)
        log_odds = add("Mul", add("Sub", scores, constants.even_score), constants.score_gain)
        chances = add("Sigmoid", add("Gather", log_odds, kept))
        is_best = add("Equal", kept, add("Gather", kept, integers(0)))
        kept = add("Compress", kept, add("Or", add("Greater", chances, min_confidence), is_best))
        boxes, scores, log_odds, kinds = self._at(kept, boxes, scores, log_odds, kinds)

        boxes = self._fitted(boxes, vectors, kinds)
        kept = self._strongest(boxes, scores, constants.most_overlap)
        boxes, log_odds = self._at(kept, boxes, log_odds)
        return boxes, log_odds, self._votes(boxes, vectors)

    def probabilities(self, logits: str, votes: str, columns: np.ndarray) -> str:
        """`columns` has a row for each of the votes' classes, with a 1 at its label."""
        add = self._add
        is_boxed = columns.sum(0) > 0
        plain = add("Softmax", logits)
        voted = add("Add", logits, add("MatMul", votes, self._describer.vote_gain * columns))
        shares = add("Softmax", add("Where", is_boxed, voted, -1e30))
        boxed = add("ReduceSum", add("Mul", plain, is_boxed.astype(float)), integers(1))
        return add("Where", is_boxed, add("Mul", shares, boxed), plain)

    def chances(self, log_odds: str, familiarity: str, threshold: float) -> str:
        add = self._add
        doubt = add("Clip", add("Sub", 1, add("Div", familiarity, threshold)), 0, 2)
        return add("Sigmoid", add("Sub", log_odds, add("Mul", doubt, self._constants.doubt_gain)))

    def _vectors(self, patches: str) -> str:
        add = self._add
        parted = add("Reshape", patches, integers(-1, *self._describer.layout))
        by_block = add("ReduceSum", parted, integers(2), keepdims=0)
        lengths = add("Sqrt", add("ReduceMean", add("Mul", by_block, by_block), integers(2)))
        rows = add("Flatten", add("Div", by_block, lengths))
        return add("Pad", rows, integers(0, 0, 0, 1), BIAS)

    def _guesses(self, vectors: str) -> tuple[str, str, str]:
        add, finder, grid = self._add, self._finder, self._constants.grid
        maps = add("MatMul", vectors, finder.centres)
        heights = add("ReduceMax", maps, integers(1), keepdims=0)
        count = self._graph.add("Identity", integers(min(proposals.VOTERS, grid * grid)))
        central, voters = f"{count}_values", f"{count}_indices"
        self._graph.nodes.append(helper.make_node("TopK", [heights, count], [central, voters]))
        central = add(
            "Where", add("Greater", central, self._constants.least_score / 2), central, 1e-9
        )

        own, kinds, places = self._at(
            voters, vectors, add("ArgMax", maps, axis=1, keepdims=0), patch_centres(grid)
        )
        is_kind = add("Gather", np.eye(finder.centres.shape[1]), kinds)
        by_kind = add("Einsum", own, finder.boxes, equation="pw,wke->pke")
        targets = add("Einsum", by_kind, is_kind, equation="pke,pk->pe")
        offsets, log_sides = self._halves(targets)
        sides = add("Exp", add("Clip", log_sides, *proposals.LOG_SIDES))
        centres = add("Add", places, add("Mul", offsets, sides))
        corners = [add(way, centres, add("Div", sides, 2)) for way in ("Sub", "Add")]
        return add("Clip", add("Concat", *corners, axis=1), 0, grid), central, kinds

    def _voted(self, guesses: str, central: str) -> tuple[str, str]:
        add, constants = self._add, self._constants
        starts, ends = (add("Unsqueeze", half, integers(1)) for half in self._halves(guesses))
        other_starts, other_ends = self._halves(guesses)
        sides = add(
            "Relu", add("Sub", add("Min", ends, other_ends), add("Max", starts, other_starts))
        )
        shared = add("ReduceProd", sides, integers(2), keepdims=0)
        areas = add("ReduceProd", self._sides(guesses), integers(1))
        union = add("Sub", add("Add", areas, add("Transpose", areas)), shared)
        overlap = add("Div", shared, add("Max", union, 1e-12))
        overlap = add("Max", overlap, add("EyeLike", overlap))
        overlap = add("ThresholdedRelu", overlap, alpha=constants.vote_overlap)

        votes = add("Mul", add("Sign", overlap), add("Mul", central, central))
        boxes = add("Div", add("MatMul", votes, guesses), add("ReduceSum", votes, integers(1)))
        integral = add("ReduceProd", self._spreads(boxes), integers(1), keepdims=0)
        support = add("Div", add("MatMul", overlap, central), add("Mul", integral, 2 * math.pi))
        own = add("Pow", central, 1 - constants.vote_power)
        return boxes, add("Mul", own, add("Pow", support, constants.vote_power))

    def _fitted(self, boxes: str, vectors: str, kinds: str) -> str:
        add, constants = self._add, self._constants
        places, readers = proposals.edge_places(constants)
        maps = add("Einsum", vectors, self._finder.edges, equation="pw,wke->kep")
        maps = add("Reshape", maps, integers(0, 0, constants.grid, constants.grid))
        upright = np.array([True, False, True, False])[:, None, None]
        maps = add(
            "Gather", add("Where", upright, maps, add("Transpose", maps, perm=[0, 1, 3, 2])), kinds
        )

        def by_edge(pairs: str, order: tuple[int, ...]) -> str:
            return add("Gather", pairs, integers(*order)[:, None], axis=1)

        sides = by_edge(add("Max", self._sides(boxes), 0.5), (0, 1, 0, 1))
        gaps = add("Sub", places, by_edge(boxes, (0, 1, 2, 3)))
        log_prior = self._log_gaussian(gaps, add("Mul", sides, constants.edge_spread))
        for _ in range(proposals.EDGE_ROUNDS):
            middles = by_edge(add("Mean", *self._halves(boxes)), (1, 0, 1, 0))
            lengths = by_edge(add("Max", self._sides(boxes), 1), (1, 0, 1, 0))
            gaps = add("Sub", np.arange(constants.grid) + 0.5, middles)
            along = add(
                "Softmax", self._log_gaussian(gaps, add("Mul", lengths, proposals.ALONG_EDGE))
            )
            profiles = add("Einsum", along, maps, equation="bea,beac->bec")
            sharp = readers / constants.edge_temperature
            heights = add("Einsum", profiles, sharp, equation="bec,ecp->bep")
            boxes = add("MatMul", add("Softmax", add("Add", heights, log_prior)), places)
        return boxes

    def _votes(self, boxes: str, vectors: str) -> str:
        add = self._add
        centres = add("Unsqueeze", add("Mean", *self._halves(boxes)), integers(1))
        gaps = add("Sub", centres, patch_centres(self._constants.grid))
        by_axis = self._log_gaussian(gaps, add("Unsqueeze", self._spreads(boxes), integers(1)))
        weights = add("Softmax", add("ReduceSum", by_axis, integers(2), keepdims=0))
        return add("MatMul", weights, add("MatMul", vectors, self._finder.votes))

    def _strongest(self, boxes: str, scores: str, most_overlap: float) -> str:
        add = self._add
        batch = add("Unsqueeze", boxes, integers(0)), add("Unsqueeze", scores, integers(0, 1))
        kept = add("NonMaxSuppression", *batch, integers(proposals.VOTERS), most_overlap)
        return add("Gather", kept, np.array(2), axis=1)

    def _log_gaussian(self, gaps: str, spreads: str) -> str:
        return self._add("Mul", self._add("Pow", self._add("Div", gaps, spreads), 2), -0.5)

    def _spreads(self, boxes: str) -> str:
        add = self._add
        return add("Max", add("Mul", self._sides(boxes), self._constants.centre_spread), 0.5)

    def _sides(self, boxes: str) -> str:
        starts, ends = self._halves(boxes)
        return self._add("Sub", ends, starts)

    def _halves(self, rows: str) -> list[str]:
        return [self._add("Gather", rows, integers(*own), axis=1) for own in ((0, 1), (2, 3))]

    def _at(self, positions: str, *values: Operand) -> list[str]:
        return [self._add("Gather", value, positions) for value in values]

    def _add(self, operator: str, *operands: Operand | float, **attributes: object) -> str:
        """Numbers, and arrays of float64, become float32."""

        def typed(operand: Operand | float) -> Operand:
            if isinstance(operand, int | float):
                return number(operand)
            is_double = isinstance(operand, np.ndarray) and operand.dtype == np.float64
            return np.asarray(operand, np.float32) if is_double else operand

        return self._graph.add(operator, *map(typed, operands), output="", **attributes)
