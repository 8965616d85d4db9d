# A product unit has many local minima, in which the patterns' errors balance each other.
# Noise can move it out of one, and a restart draws new weights.
#   nnlab sweep configs/local-minima.yaml
repeats: 200
data: {kind: parity, bits: 6}
architecture:
  - {unit: product}
optimizer: gradient_descent
hyperparameters: {eta: 0.001, alpha: 0}
training:
  noise: {weights: 0.05}  # a standard deviation; add a half_life to make it decay
sweep:
  refit: false
  grid:
    training:
      - {update: batch}
      - {update: pattern}  # in random order
      - {noise: {inputs: 0.1}}
      - {noise: {weights: 0.05}}
      - {restart: {every: 100}}
