# Planck 2018 plik-lite TTTEEE, multipoles 30 to 2508 in TT and 30 to 1996 in TE and EE.

# Keep the bins whose centres lie in this range. Each is a number, or a mapping: {tt: 1000}.
lmin: null
lmax: null
# Add the two Gaussian TT bins below multipole 30 of Prince and Dunkley (2019).
low_ell_bins: false
# The name by which `covmat: auto` finds a covariance matrix.
aliases: [plikHM_TTTEEE]
# Evaluations a second.
speed: 20000
# An exception here is a fault, and must not pass for a rejected point.
stop_at_error: true

params: !defaults [calibration]
