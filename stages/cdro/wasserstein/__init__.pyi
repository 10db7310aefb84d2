from .classifier import LogisticRegression as LogisticRegression
from .logistic import logistic_risk as logistic_risk
from .regressor import LinearRegression as LinearRegression
from .robust_loss import robustify as robustify
