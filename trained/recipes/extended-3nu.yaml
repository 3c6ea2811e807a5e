# As extended, with the mass shared by three neutrinos, as in Cobaya's presets for a varying mnu.
name: extended-3nu
camb:
  lmax: 3200
  lens_potential_accuracy: 4
  lSampleBoost: 3
  dark_energy_model: ppf
  num_massive_neutrinos: 3
domain:
  ombh2: {range: [0.0208, 0.0240]}
  omch2: {range: [0.104, 0.137]}
  theta_MC_100: {range: [1.0375, 1.0445]}
  ns: {range: [0.922, 1.010]}
  logA_eff: {range: [2.86, 3.01]}
  tau: {range: [0.01, 0.11]}
  mnu: {range: [0, 0.4]}
  nnu: {range: [2.2, 4.1]}
  # The data fix w near a = 0.655, so a box in w and wa themselves would be mostly empty.
  w: {range: [-1.24, -0.81], shear: {wa: 0.345}}
  wa: {range: [-4.3, 0.5]}
guide: lcdm
first_runs: 300
max_runs: 300
held_out: {core: 40}
target: {chi2_median: 0.1}
