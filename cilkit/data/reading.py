"""How a source is to be read, and what can remain in doubt once it is."""

from dataclasses import dataclass

from cilkit.data.names import means_no_label


@dataclass(frozen=True)
class Layout:
    """The options that say where the labels are. None is not said."""

    label_from: str | None = None  # "top" or "leaf"
    path_column: str | None = None
    label_column: str | None = None


@dataclass(frozen=True)
class Reading:
    asked: Layout = Layout()  # by the user, for this source, and so binding
    inherited: Layout = Layout()  # from a model, and so used only where it suits this source
    known_classes: frozenset[str] = frozenset()  # the model's
    real_classes: frozenset[str] = frozenset()  # by --real-class
    chosen_classes: frozenset[str] = frozenset()  # by --class

    def vouches_for(self, name: str) -> bool:
        """Whether this is known to be one class, whatever it looks like."""
        return (
            name in self.known_classes or name in self.real_classes or name in self.chosen_classes
        )

    def is_no_label(self, name: str) -> bool:
        return not name or (means_no_label(name) and not self.vouches_for(name))


@dataclass(frozen=True)
class Doubt:
    """A source can be read in another way than it was."""

    message: str  # both ways, and how to choose
    assumed: str  # completes "Going on with ..."
