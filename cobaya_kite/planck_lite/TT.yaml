# Planck 2018 plik-lite TT, multipoles 30 to 2508.

# Keep the bins whose centres lie in this range.
lmin: null
lmax: null
# Add the two Gaussian TT bins below multipole 30 of Prince and Dunkley (2019).
low_ell_bins: false
# The name by which `covmat: auto` finds a covariance matrix.
aliases: [plikHM_TT]
# Evaluations a second.
speed: 20000
# An exception here is a fault, and must not pass for a rejected point.
stop_at_error: true

params: !defaults [calibration]
