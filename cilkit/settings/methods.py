"""The methods' settings that have flags. Those without one stand in the method's own file."""

from typing import Annotated, Literal

from pydantic import PositiveInt

from cilkit.settings.flags import Flag
from cilkit.settings.schemas import Fractions, Rate, settings


@settings
class WuSettings:
    """Wu et al., section 5.2. The flags also serve the other methods that distil."""

    # Several values are searched. With none, it is 0.5 with exemplars, 0.9 with labelled replay,
    # and 0.75 with unlabelled replay.
    lambda_: Annotated[
        Fractions, Flag("The distillation's weight. For wu, 0.3,0.5,0.7 searches.", "--lambda")
    ] = ()
    temperature: Annotated[Rate, Flag("The distillation's temperature.")] = 2
    # Images a class that β is chosen on. With None, 5 with exemplars and 10 with replay.
    validation: PositiveInt | None = None
    # What stands for the old classes in that choice, with replay and no exemplars.
    beta_from: Literal["statistics", "replay"] = "statistics"
    # Whether generated images count in the cross-entropy. "auto": unless most classes starved.
    replay_labels: bool | Literal["auto"] = "auto"
