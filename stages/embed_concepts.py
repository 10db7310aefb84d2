"""Store the concept images' features in the ERM model."""

import pipeline as at
from cdro.concepts.embed import embed_concepts

compute = at.SETTINGS["compute"].load()
at.EMBEDDED.save(embed_concepts(at.CONCEPTS.load(), at.ERM.load().body, compute))
