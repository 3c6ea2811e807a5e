# The network of the Cosmic Kite paper, on lcdm's runs: give --runs-from with lcdm's folder.
name: paper
architecture: paper
spectra: [tt]  # or te, or ee
epochs: 3000
camb: {lmax: 3200, lens_potential_accuracy: 4, lSampleBoost: 3}
domain:
  ombh2: {range: [0.017, 0.029], core: [0.019, 0.026]}
  omch2: {range: [0.09, 0.15]}
  theta_MC_100: {range: [0.995, 1.085]}
  ns: {range: [0.85, 1.12], core: [0.88, 1.05]}
  logA_eff: {range: [2.70, 3.15]}
  tau: {range: [0.01, 0.30], core: [0.01, 0.20]}
first_runs: 520
max_runs: 520
held_out: {core: 200, margin: 20, paper: 40}
