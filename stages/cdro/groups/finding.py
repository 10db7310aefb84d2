"""How far an attribute's inferred values can be trusted, judged with no true values."""

from cdro.settings.schema import Record


class DepthScore(Record):
    depth: str
    concept_accuracy: float  # of the CAVs, on held-out concept images
    separation: float  # the share of the doubt left by an image's class that its features settle
    match: float  # how like the concept the difference between the inferred values is

    @property
    def trust(self) -> float:
        return self.separation * self.match


class Finding(Record):
    shown: bool  # whether the data shows the concept. If not, training leaves the attribute out
    depth: str
    scores: list[DepthScore] = []  # the published rule has none

    @property
    def chosen(self) -> DepthScore | None:
        return next((score for score in self.scores if score.depth == self.depth), None)
