"""Grade both models on the test images, and the inferred groups against any true values."""

import pipeline as at
from cdro.evaluation.evaluate import evaluate
from cdro.evaluation.outputs import save_curves, save_evaluation
from cdro.evaluation.summary import summarise

data, test, dro = at.DATASET.load(), at.PROBABILITIES.load(), at.SETTINGS["dro"].load()
assignment, source = at.ASSIGNMENT.load(), at.CONCEPTS.load().source
result = evaluate(data, assignment, at.DIAGNOSES.load(), test, dro, source)
save_evaluation(at.FOLDER, result, data.index, test)
save_curves(at.FOLDER / "plots", {"erm": at.ERM_HISTORY.load(), "robust": at.HISTORY.load()})
print(f"\n{summarise(result)}")
