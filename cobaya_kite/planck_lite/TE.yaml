# Planck 2018 plik-lite TE, multipoles 30 to 1996.

# Keep the bins whose centres lie in this range.
lmin: null
lmax: null
# The low-multipole bins are TT bins: only TT and TTTEEE can add them.
low_ell_bins: false
# The name by which `covmat: auto` finds a covariance matrix.
aliases: [plikHM_TE]
# Evaluations a second.
speed: 20000
# An exception here is a fault, and must not pass for a rejected point.
stop_at_error: true

params: !defaults [calibration]
