"""Write one web page that tells the whole result."""

import pipeline as at
from cdro.report.page import Run, render
from cdro.storage.files import save_text

found = at.CONCEPTS.load(), at.ASSIGNMENT.load(), at.ERM_HISTORY.load(), at.HISTORY.load()
settings = {section: file.load() for section, file in at.SETTINGS.items()}
run = Run(at.EVALUATION.load(), at.DATASET.load(), *found, settings)
save_text(at.FOLDER / "report.html", render(run))
print(f"Open {at.FOLDER / 'report.html'} in a browser.")
