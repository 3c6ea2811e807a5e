# A shipped model's name (see `kite models`), or a folder made by `kite train`.
# Left out, Kite takes the smallest shipped model that covers the input.
model: null
# What to do at a point outside the model's domain:
#   camb: compute it with real CAMB, so that the prior is never cut
#   reject: give it zero likelihood, which cuts the prior at the domain
#   error: stop
outside: camb
# Refuse a model whose spectra missed CAMB's by more than this median chi2 on its held-out runs.
max_error_chi2: 1
# As for CAMB. Settings that the model does not already meet are corrected by CAMB at a reference
# point and checked at others, or refused.
extra_args:
# A folder with a compiled CAMB to use in place of the installed one, or 'global'.
path: null
# Evaluations a second.
speed: 20000
# True to stop where CAMB itself fails at a point outside the domain, not reject the point.
stop_at_error: False
# Accepted as CAMB's key. Kite checks any other CAMB than the model's against the model.
ignore_obsolete: False
# Kite has power-law spectra and CAMB's own non-linear models only, and refuses True for these.
external_primordial_pk: False
use_non_linear_ratio: False
# Filled in by a run: Kite's version, the model's name and its checksum.
version: null
# Planck's names -> CAMB's.
renames:
  omegabh2: ombh2
  omegach2: omch2
  omegal: omega_de
  omegak: omk
  yhe: YHe
  yheused: YHe
  YpBBN: Y_p
