# Mozer and Smolensky (NIPS 1): spare hidden units make learning faster and more reliable.
# With 4 units, 17% of their runs failed and the median took 52 epochs; with 8, none and 25.
#   nnlab sweep configs/multiplexer-mozer.yaml
repeats: 100
data: {kind: multiplexer, address_bits: 2}
architecture:
  - {unit: sum, size: 4}
  - {unit: sum}
error: squared
optimizer: gradient_descent
hyperparameters: {eta: 1, alpha: 0}
training: {epochs: 1000, update: pattern}
sweep:
  refit: false
  grid:
    architecture.0.size: [4, 8]
