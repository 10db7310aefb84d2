"""Discovery's steps, from the images to the candidates."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cdro.concepts.image_text import ImageTextModel
from cdro.concepts.search import in_turn_by_class
from cdro.concepts.settings import ConceptSettings
from cdro.concepts.vocabulary import VOCABULARY, Phrase
from cdro.core.arrays import Ints
from cdro.core.errors import CdroError
from cdro.data.dataset import Dataset
from cdro.discovery.candidates import Candidate
from cdro.discovery.failures import FEWEST, Outcomes, cross_fit, sample_of
from cdro.discovery.proposals import Evidence, propose
from cdro.discovery.scores import Scores
from cdro.encoders.encode import encode_images
from cdro.encoders.fetch import fetch_backbone
from cdro.encoders.settings import ComputeSettings, ModelSettings
from cdro.training.settings import Training

GRADED = 6000  # images that each lead's groups are inferred on


@dataclass(frozen=True)
class Findings:
    candidates: list[Candidate]
    unvarying: list[Candidate]  # marks of a whole class, which have no two sides to compare
    outcomes: Outcomes
    examined: list[int]  # classes


def examine(
    data: Dataset,
    rows: Ints,
    predicted: Ints | None,
    concepts: ConceptSettings,
    model: ModelSettings,
    compute: ComputeSettings,
    erm: Training,
) -> Findings:
    """What the model that `predicted` the `rows` fails on. With none, it is a plain one of ours."""
    sizes = np.bincount(data.index.labels[rows])
    if sizes.max(initial=0) < 3 * FEWEST or np.count_nonzero(sizes) < 2:
        cause = f"Discovery needs two classes, and {3 * FEWEST} images in one of them."
        more = "Add images" if predicted is None else "Give predictions for more images"
        raise CdroError(cause, f"{more}, or name the shortcut that you suspect.")
    words = ImageTextModel(concepts)
    own = [Phrase("yours", word, f"A photo of {word}") for word in concepts.words]
    phrases = [*{phrase.text: phrase for phrase in [*own, *VOCABULARY]}.values()]
    texts = words.texts([phrase.prompt for phrase in phrases])
    compute = compute.model_copy(update={"torchrun": None})
    backbone = fetch_backbone(model.model_copy(update={"frozen": True}), data.images.levels)
    with TemporaryDirectory(prefix="cdro-") as scratch:
        features = encode_images(data.images, backbone, compute, Path(scratch))
        outcomes = cross_fit(data.index, rows, features, compute, erm)
        outcomes = outcomes if predicted is None else replace(outcomes, predicted=predicted)
        shuffled = np.searchsorted(rows, in_turn_by_class(data, rows, concepts.seed))
        sample = sample_of(outcomes, shuffled, concepts.sample)
        scores = Scores(words.images(data.images, sample.outcomes.rows) @ texts.T, phrases)
        graded = outcomes[np.sort(shuffled[:GRADED])]
        candidates = propose(Evidence(data.index, features, graded, sample, scores))
    unvarying = [one for one in candidates if one.kind == "never varies"]
    candidates = [one for one in candidates if one.kind != "never varies"]
    return Findings(candidates, unvarying, outcomes, np.unique(sample.outcomes.labels).tolist())
