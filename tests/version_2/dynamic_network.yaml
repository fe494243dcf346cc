version: 2
kind: DynamicNetwork
variables:
  wear: [ok, worn]
  alarm: [off, on]
  heat: float
previous:
  wear: [wear]
parents:
  alarm: [wear]
  heat: [wear]
start:
  wear: [0.9, 0.1]
tables:
  wear:
    ok: [0.95, 0.05]
    worn: [0, 1]
  alarm:
    ok: [0.9, 0.1]
    worn: [0.3, 0.7]
  heat:
    kind: Gaussian
    means: {ok: 60, worn: 75}
    covariances: [4, 9]
