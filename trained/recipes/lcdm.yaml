# Six-parameter LCDM for Planck's multipoles, over a wide domain.
name: lcdm
camb: {lmax: 3200, lens_potential_accuracy: 4, lSampleBoost: 3}
domain:
  ombh2: {range: [0.017, 0.029], core: [0.019, 0.026]}
  omch2: {range: [0.09, 0.15]}
  theta_MC_100: {range: [0.995, 1.085]}
  ns: {range: [0.85, 1.12], core: [0.88, 1.05]}
  logA_eff: {range: [2.70, 3.15]}
  tau: {range: [0.01, 0.30], core: [0.01, 0.20]}
# Where Planck's posteriors and the Cosmic Kite paper's box lie.
focus: {ombh2: [0.0212, 0.0235], omch2: [0.109, 0.131], ns: [0.935, 0.995], tau: [0.014, 0.1]}
first_runs: 520
max_runs: 520
held_out: {core: 400, margin: 40, paper: 80}
target: {chi2_median: 0.05, chi2_max: 1, tt_percent: 0.003, ee_percent: 0.01, ee_low_percent: 0.5}
