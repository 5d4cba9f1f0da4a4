"""What a model must be after any history, worked out plainly: keep every step, and replay them."""

import copy
from dataclasses import dataclass, field


@dataclass
class Step:
    number: int | None  # None while it has brought nothing new
    photos: list  # pairs of a photo and its label
    moves: bool


@dataclass
class Reference:
    steps: list = field(default_factory=list)
    last_number: int = 0
    picked_out: set = field(default_factory=set)
    former_names: dict = field(default_factory=dict)

    def copy(self):
        return copy.deepcopy(self)

    def replay(self):
        """Each photo's label, and the step that gave it."""
        held = {}
        for step in self.steps:
            for photo, label in step.photos:
                if photo not in held or (step.moves and held[photo][0] != label):
                    held[photo] = (label, step)
        return held

    @property
    def labels(self):
        return {photo: label for photo, (label, _) in self.replay().items()}

    @property
    def classes(self):
        return sorted(set(self.labels.values()))

    @property
    def history(self):
        """By its number, how many photos each listed step holds."""
        holders = [step for _, step in self.replay().values()]
        listed = [step for step in self.steps if step.number]
        return {step.number: sum(holder is step for holder in holders) for step in listed}

    def learn(self, photos, moves=False, relearn=False):
        before = self.labels
        photos = [(photo, self.name_today(label)) for photo, label in photos]
        photos = [
            (photo, label)
            for photo, label in photos
            if relearn
            or (photo, label) not in self.picked_out
            or before.get(photo) == label
            or (moves and photo in before)
        ]
        is_repeat = any(set(step.photos) == set(photos) for step in self.steps)
        self.steps.append(Step(None, photos, moves))
        after = self.labels
        if after == before and is_repeat:
            self.steps.pop()
        self.picked_out -= set(after.items()) - set(before.items())
        self._settle()

    def name_today(self, label):
        today = self.former_names.get(label)
        return today if label not in self.classes and today in self.classes else label

    def step(self, number):
        return next(step for step in self.steps if step.number == number)

    def undo(self, number):
        self.step(number).photos = []
        self._settle_correction()

    def relabel(self, number, old, new):
        """With None, the step's photos of that class are picked out."""
        step = self.step(number)
        held = {(photo, label) for photo, (label, by) in self.replay().items() if by is step}
        changed = [photo for photo, label in step.photos if label == old]
        pairs = [(photo, new if label == old else label) for photo, label in step.photos]
        step.photos = [(photo, label) for photo, label in pairs if label is not None]
        labels = self.labels
        self.picked_out |= held - set(labels.items())
        self.picked_out -= {(photo, new) for photo in changed if labels.get(photo, "") == new}
        self._settle_correction()

    def forget(self, photos):
        seen = set()
        for step in self.steps:
            for photo, label in step.photos:
                if photo in photos and (step.moves or photo not in seen):
                    self.picked_out.add((photo, label))
                seen.add(photo)
        self._keep(lambda photo, _: photo not in photos)

    def remove(self, name):
        labels = self.labels
        self.picked_out = {p for p in self.picked_out if name not in (p[1], labels.get(p[0]))}
        self._keep(lambda photo, label: name not in (label, labels[photo]))

    def rename(self, old, new):
        """To the name of another class, it joins them."""

        def renamed(pairs):
            return [(photo, new if label == old else label) for photo, label in pairs]

        for step in self.steps:
            step.photos = renamed(step.photos)
        self.picked_out = set(renamed(self.picked_out))
        self.former_names = dict(renamed([*self.former_names.items(), (old, new)]))
        self.former_names.pop(new, None)

    def _keep(self, stays):
        for step in self.steps:
            step.photos = [pair for pair in step.photos if stays(*pair)]
        self._settle_correction()

    def _settle_correction(self):
        self._settle()
        names = self.former_names.items()
        for old, new in names:
            if new not in self.classes:
                self.picked_out |= {(photo, old) for photo, to in self.picked_out if to == new}
        self.former_names = {old: new for old, new in names if new in self.classes}

    def _settle(self):
        self.steps = [step for step in self.steps if step.photos]
        holders = [step for _, step in self.replay().values()]
        for step in self.steps:
            if step.number is None and any(holder is step for holder in holders):
                self.last_number += 1
                step.number = self.last_number
