"""The estimators' data, checked as scikit-learn does."""

from typing import Any

from numpy.exceptions import DTypePromotionError
from sklearn.utils.validation import validate_data

from cdro.core.errors import CdroError, reworded


def validated(estimator: object, *data: object, **options: object) -> Any:
    try:
        return reworded()(validate_data)(estimator, *data, **options)
    except DTypePromotionError as error:
        cause = "X has a column that is not numbers, such as dates."
        raise CdroError(cause, "Drop it, or make it the index.") from error
