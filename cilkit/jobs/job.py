"""How a stage is asked to run."""

from dataclasses import dataclass, replace

from cilkit.networks.runtime.device import Runtime
from cilkit.settings.run_options import RunOptions
from cilkit.storage.feature_cache import FeatureCache


@dataclass(frozen=True)
class Job(RunOptions):
    def runtime(self, reseed: bool = True) -> Runtime:
        """The device and the cache that the options ask for. It also seeds torch."""
        runtime = Runtime.choose(self.device, self.precision, self.seed)
        if reseed:
            runtime.reseed()
        if self.feature_cache:
            runtime = replace(runtime, feature_cache=FeatureCache(self.feature_cache))
        return runtime
