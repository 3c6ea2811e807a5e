# Adaptive importance sampling from the posterior's peak.

# The effective sample size to reach. It may be raised when resuming.
ess: 10000
# Stop with an error, and write no chain, after this many evaluations of the posterior.
# It may be raised when resuming. Default: 100 times ess, and at least a million.
max_evaluations:
# Climbs from random points of the prior that look for further peaks.
searches: 8
# Seconds between saves of the state from which a run resumes.
save_every: 10
# An integer makes the run repeatable, with any number of MPI processes.
seed:
# How GetDist and `cobaya post` should read the chain. Leave it as it is.
sampler_type: mcmc
