"""Get images that show each value of each attribute."""

from pkgutil import resolve_name

import pipeline as at
from cdro.concepts.collect import collect_concepts
from cdro.project.watched import refuse_links

settings = at.SETTINGS["concepts"].load()
if settings.folder:
    refuse_links(settings.folder, settings.folder)
dataset = at.DATASET.load()
if settings.source == "discover":
    # The settings' fingerprint then covers these sections and that code, which no other source needs.
    with_discovered = resolve_name("cdro.discovery.prompts:with_discovered")
    plain = (at.SETTINGS[section].load() for section in ("model", "compute", "erm"))
    settings = with_discovered(settings, dataset, *plain)
concepts = collect_concepts(settings, dataset)
at.CONCEPTS.save(concepts)
print(
    f"Concepts: {concepts.source}. See {at.CONCEPTS.path / 'sheet.png'}.",
    *concepts.warnings,
    sep="\n",
)
