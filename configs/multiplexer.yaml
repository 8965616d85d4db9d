# Multiplexer: two address inputs pick which of the other four is passed on.
#   nnlab train configs/multiplexer.yaml
#   nnlab sweep configs/multiplexer.yaml    compares product, sigma-pi and summing units
repeats: 100
data: {kind: multiplexer, address_bits: 2}
architecture:
  - {unit: sum, size: 8}
  - {unit: sum, activation: sigmoid}
error: cross_entropy
optimizer: conjugate_gradient
training: {epochs: 500}
sweep:
  refit: false
  grid:
    architecture.0.unit: [product, sigma_pi, sum]
    architecture.0.size: [4, 8]
