# Capacity: how many random patterns of N = 10 bits can one unit learn, half of the time?
# About 2N for a summing unit (Cover), and about 3N for a product unit (Durbin and Rumelhart).
#   nnlab sweep configs/capacity.yaml
repeats: 100  # each network draws its own patterns
data: {kind: random, bits: 10, patterns: 20}
architecture:
  - {unit: product}
optimizer: conjugate_gradient
training:
  epochs: 1500
  restart: {every: 30, improvement: 0.1}  # a product unit has many local minima
sweep:
  refit: false
  grid:
    architecture.0: [{unit: product}, {unit: sum, activation: sigmoid}]
    data.patterns: [15, 20, 25, 30, 35]
