version: 2
kind: BayesianNetwork
variables:
  breed: [small, large]
  age: [young, grown, old]
  kg: float
  barks: float
  noise: float
bins:
  age: [1.5, 9]
parents:
  kg: [breed, age]
  barks: [breed]
tables:
  breed: [0.5, 0.5]
  age: [0.25, 0.5, 0.25]
  kg:
    kind: Gaussian
    means:
      large: {young: 12, grown: 30, old: 28}
      small: [3, 8, 7]
    covariances: [1, 2, 3, 4, 5, 6]
  barks:
    kind: Poisson
    rates: {small: 9, large: 2}
  noise: {kind: Gaussian, means: 0, covariances: [1]}
