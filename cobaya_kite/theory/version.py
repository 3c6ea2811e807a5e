"""The version that a chain records: Kite's own, the model's name, and the model's checksum."""

import re

from cobaya_kite import __version__
from cobaya_kite.emulator.model import Model
from cobaya_kite.errors import KiteError

_DIGITS = 12


def version_with(model: Model) -> str:
    name = ".".join(re.findall("[a-z0-9]+", model.name.lower()) or ["model"])
    return f"{__version__}+{name}.{model.card['checksum'][:_DIGITS]}"


def refuse_another_model(recorded: object, model: Model) -> None:
    """On resuming, Cobaya passes the version that the chain `recorded` as an option."""
    old, new = (str(version).partition("+")[2] for version in (recorded, version_with(model)))
    if old and old[-_DIGITS:] != new[-_DIGITS:]:
        raise KiteError(
            f"This chain was made with the model {old}, and the input now gives {new}. Restore"
            " that model, or start a new chain."
        )
