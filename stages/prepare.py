"""Read and check the data: its classes and splits, its true values, and where its images are."""

import pipeline as at
from cdro.data.read import read_dataset
from cdro.project.watched import check_images_watched

settings = at.SETTINGS["data"].load()
dataset = read_dataset(settings)
check_images_watched(dataset, settings)
at.DATASET.save(dataset)
at.IMAGES.save(dataset.images)
at.LEVELS.save(dataset.images.levels)
print(dataset)
