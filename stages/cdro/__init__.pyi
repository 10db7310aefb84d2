from .api import fit as fit
from .auditing.audit import audit as audit
from .core.errors import CdroError as CdroError
from .data.dataset import Dataset as Dataset
from .deploy.classifier import Classifier as Classifier
from .deploy.classifier import EmbeddingClassifier as EmbeddingClassifier
from .deploy.classifier import load as load
from .discovery.discover import discover as discover
from .discovery.result import Discovery as Discovery
from .groups.labeller import GroupLabeller as GroupLabeller
from .inspection import read as read
from .report.result import Audit as Audit
from .report.result import Result as Result
from .training.objectives import GroupDROLoss as GroupDROLoss

__version__: str
