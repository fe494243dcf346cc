version: 1
kind: BayesianNetwork
variables:
  rain: [no, yes]
  tap: [01, 1.0, 2]
  草地: [dry, very wet]
  coin: [on, null]
parents:
  草地: [rain, tap]
tables:
  rain: [0.8, 0.2]
  tap: {2: 0.25, 01: 0.5, 1.0: 0.25}
  草地:
    yes: [&soaked [0.1, 0.9], *soaked, *soaked]
    no:
      01: [1, 0]
      1.0: [5e-1, .5]
      2: {very wet: 0.7, dry: 0.3}
  coin: uniform
