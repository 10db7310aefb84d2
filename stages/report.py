"""Write one web page that tells the whole result."""

from dataclasses import replace

import pipeline as at
from cdro.report.page import render
from cdro.report.run import Run
from cdro.storage.files import save_text

found = at.CONCEPTS.load(), at.ASSIGNMENT.load(), at.PROBABILITIES.load()
data = replace(at.DATASET.load(), index=at.INDEX.load())
histories = [at.ERM_HISTORY.load(), at.HISTORY.load()]
settings = {section: file.load() for section, file in at.SETTINGS.items()}
run = Run(at.EVALUATION.load(), data, *found, histories, settings)
save_text(at.FOLDER / "report.html", render(run))
print(f"Open {at.FOLDER / 'report.html'} in a browser.")
