"""Get images that show each value of each attribute."""

import pipeline as at
from cdro.concepts.collect import collect_concepts
from cdro.project.watched import refuse_links

settings = at.SETTINGS["concepts"].load()
if settings.folder:
    refuse_links(settings.folder, settings.folder)
concepts = collect_concepts(settings, at.DATASET.load())
at.CONCEPTS.save(concepts)
print(f"Concepts: {concepts.source}. See {at.CONCEPTS.path / 'sheet.png'}.")
