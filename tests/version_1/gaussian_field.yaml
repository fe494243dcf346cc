version: 1
kind: GaussianField
variables: [x, y, z]
mean: [0.0, 1.0, -2.0]
precision:
  x: {x: 2.0, y: -1.0}
  y: {x: -1.0, y: 2.0}
  z: {z: 4.0}
