"""Running a model that is in training without its side effects."""

from collections.abc import Callable
from typing import Any

from torch import nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

DROPOUTS = {getattr(functional, name) for name in dir(functional) if "dropout" in name}


class Steady(TorchFunctionMode):
    """Within it, dropout is off and running statistics are left alone.

    It watches torch's functions, because a model given as a function does not show its layers.
    `coupled` says whether a layer mixes the batch's points.
    """

    def __init__(self, model: object) -> None:
        super().__init__()
        # Scripted and synchronised layers pass the functions by, and are known by name.
        layers = model.modules() if isinstance(model, nn.Module) else ()
        names = (getattr(m, "original_name", type(m).__name__) for m in layers if m.training)
        self.coupled = any("BatchNorm" in name for name in names)

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func in DROPOUTS:
            return args[0]
        if func is functional.batch_norm and kwargs["training"]:
            self.coupled = True
            if args[0].numel() == args[0].shape[1]:  # one value a channel has no statistics
                kwargs["training"] = False
            else:
                args = args[0], None, None
        elif func is functional.instance_norm and kwargs["use_input_stats"]:
            kwargs |= {"running_mean": None, "running_var": None}
        return func(*args, **kwargs)
