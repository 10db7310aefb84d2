from .classifier import LogisticRegression as LogisticRegression
from .logistic import logistic_risk as logistic_risk
from .newsvendor import NewsVendor as NewsVendor
from .portfolio import Portfolio as Portfolio
from .regressor import LinearRegression as LinearRegression
from .robust_loss import robustify as robustify
from .weber import Weber as Weber
