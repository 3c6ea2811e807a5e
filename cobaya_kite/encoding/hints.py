"""Other ways to read a table that no model fits: C_l for D_l, other units, another spectrum."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from cobaya_kite.emulator.model import Model
from cobaya_kite.spectrum_files import Reading, Spectrum
from cobaya_kite.spectrum_files.conventions import FORMS, SPECTRA, UNITS, to_dl

_MOST_READINGS = 3
# In the median of |ln(data / model)|; the domain's spectra are within about 0.5 of its centre's.
_NEAR = 1.5


def other_readings(
    model: Model, spectra: list[Spectrum], reading: Reading
) -> list[tuple[Reading, str]]:
    """The few readings nearest in size to the model, each with the options that ask for it."""
    first = spectra[0]
    rows = (first.bins.ell <= model.lmax) & (np.abs(first.dl) > 0)
    ell = first.bins.ell[rows]
    size = np.log(np.abs(first.dl[rows])) - np.log(to_dl(ell, first.form, first.units))
    current = (first.form, first.units, first.name.upper())
    names = [name for name in SPECTRA if name.lower() in model.spectra_names]
    centre = np.zeros(len(model.domain.names))
    typical = model.spectra_at(centre, [name.lower() for name in names], model.lmax)
    found: list[tuple[float, dict[str, Any]]] = []
    for other in product(FORMS, UNITS, names):
        form, units, name = other
        if other == current or not rows.any() or (len(spectra) > 1 and name != current[2]):
            continue
        expected = np.abs(typical[name.lower()][ell.astype(int)]) / to_dl(ell, form, units)
        changes = {
            option: new
            for option, new, old in zip(("form", "units", "spectrum"), other, current, strict=True)
            if new != old
        }
        found.append((np.median(np.abs(size - np.log(expected))), changes))
    found.sort(key=lambda item: item[0])
    return [
        (replace(reading, **changes), " ".join(f"--{key} {new}" for key, new in changes.items()))
        for distance, changes in found[:_MOST_READINGS]
        if distance < _NEAR
    ]
