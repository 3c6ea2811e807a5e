theory: null
likelihood:
  g:
    type: []
    speed: -1
    stop_at_error: false
    version: null
    external: 'lambda x, y: -0.5 * (x**2 + (y - x) ** 2)'
    input_params:
    - x
    - y
    output_params: []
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
    supports_periodic_params: true
    ess: 1000
    max_evaluations: null
    searches: 0
    save_every: 10
    seed: 0
    sampler_type: mcmc
    version: 0.1.0
output: run
version: 3.6.2
