"""Grade both models, give the verdicts, and grade the inferred groups against any true values."""

from dataclasses import replace

import pipeline as at
from cdro.evaluation.evaluate import evaluate, origin_of
from cdro.evaluation.outputs import save_curves, save_evaluation
from cdro.evaluation.summary import summarise

data, test = replace(at.DATASET.load(), index=at.INDEX.load()), at.PROBABILITIES.load()
origin = origin_of(at.SETTINGS["dro"].load(), at.HISTORY.load(), data.index)
assignment, concepts = at.ASSIGNMENT.load(), at.CONCEPTS.load()
result = evaluate(data, assignment, at.DIAGNOSES.load(), test, origin, concepts)
save_evaluation(at.FOLDER, result, data.index, test)
save_curves(at.FOLDER / "plots", {"erm": at.ERM_HISTORY.load(), "robust": at.HISTORY.load()})
print(f"\n{summarise(result)}")
