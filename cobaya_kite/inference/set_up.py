"""A Cobaya model for an input, set up without disturbing the caller's logging."""

import logging
import sys
from collections.abc import Mapping
from typing import Any

from cobaya.log import LoggedError
from cobaya.model import Model, get_model

from cobaya_kite.errors import KiteError

BLOCKS = ("params", "likelihood", "prior", "theory")
SETTINGS = ("packages_path", "stop_at_error")


def quiet_model(info: Mapping[str, Any], packages_path: str | None = None) -> Model:
    """`get_model` on the input's model blocks, with every fault of the input as a KiteError."""
    wanted = {key: info[key] for key in (*BLOCKS, *SETTINGS) if info.get(key) is not None}
    # get_model would take over the caller's logging and exception hook.
    root, hook = logging.getLogger(), sys.excepthook
    level, handlers = root.level, list(root.handlers)
    try:
        return get_model(wanted, debug=level or logging.WARNING, packages_path=packages_path)
    except (
        LoggedError,
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        cause = " ".join(str(error).split())
        if not isinstance(error, LoggedError | KiteError):
            cause = f"Cobaya cannot set up the input ({type(error).__name__}: {cause}); check it"
        raise KiteError(cause) from error
    finally:
        root.setLevel(level)
        root.handlers[:], sys.excepthook = handlers, hook
