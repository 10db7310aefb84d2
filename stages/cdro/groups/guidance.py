"""What group inference hands to training."""

from dataclasses import dataclass, field

from cdro.concepts.embedded import EmbeddedConcepts
from cdro.data.index import Attributes


@dataclass(frozen=True)
class Guidance:
    values: Attributes  # which make the groups
    # The concepts that go with the class and lack sure counterexamples, and those with a small group.
    confounded: EmbeddedConcepts = field(default_factory=dict)
    scarce: EmbeddedConcepts = field(default_factory=dict)

    @property
    def ungrouped(self) -> EmbeddedConcepts:
        return {name: own for name, own in self.confounded.items() if name not in self.values}
