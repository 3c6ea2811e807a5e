# Planck's absolute calibration: the theory is divided by A_planck^2.
A_planck:
  prior: {dist: norm, loc: 1, scale: 0.0025}
  ref: {dist: norm, loc: 1, scale: 0.002}
  proposal: 0.0005
  latex: y_\mathrm{cal}
  renames: calPlanck
