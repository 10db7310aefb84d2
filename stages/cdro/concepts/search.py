"""Concept images from words: the training images that each prompt fits best."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cdro.concepts.concepts import ConceptImage, Concepts
from cdro.concepts.image_text import ImageTextModel
from cdro.concepts.settings import ConceptSettings
from cdro.concepts.vocabulary import VOCABULARY
from cdro.core.arrays import Flags, Floats, Ints
from cdro.core.errors import CdroError
from cdro.core.limits import FEWEST_CONCEPT_IMAGES as FEWEST
from cdro.data.dataset import Dataset

REFERENCES = [phrase.prompt for phrase in VOCABULARY[::5]]
RIVALS = 0.2  # the share of those that may fit an image better than a prompt that matches it


def search(settings: ConceptSettings, data: Dataset) -> Concepts:
    index, model = data.index, ImageTextModel(settings)
    rows = index.rows("train") if len(index.rows("train")) else index.training
    rows = in_turn_by_class(data, rows, settings.seed)[: settings.sample]
    if len(rows) < (needed := 2 * FEWEST * max(map(len, settings.prompts.values()))):
        cause = f"These prompts need {needed} training images to search, and have {len(rows)}."
        raise CdroError(cause, "Add images, raise concepts.sample, or give pictures as concepts.")
    images = model.images(data.images, rows)
    reference = images @ model.texts(REFERENCES).T
    found: list[ConceptImage] = []
    warnings, absent = [], []
    for name, values in settings.prompts.items():
        scores = [images @ model.texts(prompts).T for prompts in values.values()]
        for (value, prompts), best in zip(values.items(), best_matches(scores), strict=True):
            for place, prompt in best[: settings.count]:
                origin = {"prompt": prompts[prompt]}
                found.append(ConceptImage.of_data(name, value, data, rows[place], **origin))
        matched = matches(np.hstack(scores), reference)
        texts = [prompt for prompts in values.values() for prompt in prompts]
        warnings += [
            f"The prompt “{text}” matches nothing among {len(rows):,} training images. "
            "Look at what it found, and reword it or give pictures."
            for text, flag in zip(texts, matched, strict=True)
            if not flag
        ]
        absent += [] if matched.any() else [name]
    source = f"found among {len(rows):,} training images by {settings.search_model}"
    if settings.source == "discover":
        source = f"discovery's proposals ({', '.join(settings.prompts)}), {source}"
    return replace(Concepts.of(source, found), warnings=warnings, absent=absent)


def in_turn_by_class(data: Dataset, rows: Ints, seed: int) -> Ints:
    """Shuffled so that any start has even classes, and mostly stays when images are added."""
    lots = [hashlib.sha256(f"{seed} {data.images.digest(row)}".encode()).digest() for row in rows]
    rows = rows[np.unique(lots, return_index=True)[1]]
    labels = data.index.labels[rows]
    by_class = np.argsort(labels, kind="stable")
    turns = np.arange(len(rows)) - np.searchsorted(labels[by_class], labels[by_class])
    return rows[by_class[np.argsort(turns, kind="stable")]]


def best_matches(scores: Sequence[Floats]) -> Iterator[list[tuple[int, int]]]:
    """For each value's (images, prompts), the images that it fits far better than other values do.

    They come best first, each with the prompt that fits it. Some prompts fit every image better than
    others do, so scores count from their prompt's mean. A rare value's list ends where its lead halves.
    """
    relative = [own - own.mean(axis=0) for own in scores]
    by_value = np.stack([own.max(axis=1) for own in relative])
    for value, own in enumerate(relative):
        lead = by_value[value] - np.delete(by_value, value, axis=0).max(axis=0)
        ranked = np.argsort(-lead, kind="stable")
        count = max(np.sum(lead > max(lead[ranked[:FEWEST]].mean() / 2, 0)), FEWEST)
        yield [(place, own[place].argmax()) for place in ranked[:count]]


def matches(scores: Floats, reference: Floats) -> Flags:
    """Whether each column is among the best descriptions of a handful of the images.

    Models' scores share no scale, so a prompt is measured against the `reference` phrases.
    """
    bar = np.quantile(reference, 1 - RIVALS, axis=1, keepdims=True)
    return (scores > bar).sum(axis=0) >= FEWEST
