likelihood:
  g: 'lambda x, y: -0.5 * (x**2 + (y - x) ** 2)'
params:
  x:
    prior:
      min: -8
      max: 8
  y:
    prior:
      min: -9
      max: 9
sampler:
  cobaya_kite.KiteSampler:
    ess: 1000
    seed: 0
    searches: 0
output: run
