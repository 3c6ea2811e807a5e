# Six-parameter LCDM for ACT's and SPT's multipoles, over 6 sigma of Planck TT-lite.
name: lcdm-high
camb:
  lmax: 9050
  lens_potential_accuracy: 8
  lSampleBoost: 1
  # CAMB's default sampling of the sources in k leaves a 0.02% offset that such surveys can see.
  Accuracy.SourcekAccuracyBoost: 2
domain:
  ombh2: {range: [0.0207, 0.0236]}
  omch2: {range: [0.107, 0.135]}
  theta_MC_100: {range: [1.0375, 1.0440]}
  ns: {range: [0.922, 1.000]}
  logA_eff: {range: [2.885, 2.995]}
  tau: {range: [0.01, 0.105]}
guide: lcdm  # so few runs cannot teach the reionisation bump
first_runs: 64
max_runs: 64
held_out: {core: 40}
target: {survey_chi2_median: 0.05, tt_percent: 0.02}
