"""Judge each attribute with no true values: is it there, and does the ERM model lean on it?"""

import pipeline as at
from cdro.evaluation.reliance import diagnose

index, features = at.INDEX.load(), at.FEATURES.load() or at.ENCODED.load()
assignment, concepts = at.ASSIGNMENT.load(), at.EMBEDDED.load()
at.DIAGNOSES.save(diagnose(index, assignment, concepts, at.ERM_HEADS.load(), features))
