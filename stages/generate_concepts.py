"""Get images that show each value of each attribute."""

import pipeline as at
from cdro.concepts.collect import collect_concepts
from cdro.project.watched import refuse_links

settings = at.SETTINGS["concepts"].load()
if settings.folder:
    refuse_links(settings.folder, settings.folder)
dataset = at.DATASET.load()
if settings.source == "discover":  # its fingerprint then covers these other sections
    from cdro.discovery.prompts import with_discovered

    plain = (at.SETTINGS[section].load() for section in ("model", "compute", "erm"))
    settings = with_discovered(settings, dataset, *plain)
concepts = collect_concepts(settings, dataset)
at.CONCEPTS.save(concepts)
print(
    f"Concepts: {concepts.source}. See {at.CONCEPTS.path / 'sheet.png'}.",
    *concepts.warnings,
    sep="\n",
)
