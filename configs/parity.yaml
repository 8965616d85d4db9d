# Parity: the output is on when an even number of the inputs are on.
# With inputs of ±1 that is their product, which one product unit computes.
#   nnlab train configs/parity.yaml
#   nnlab sweep configs/parity.yaml    compares product, sigma-pi and summing units
repeats: 100  # independent networks
data: {kind: parity, bits: 6}
architecture:
  - {unit: product, size: 4}
  - {unit: sum, activation: sigmoid}  # its size comes from the targets
error: cross_entropy
optimizer: conjugate_gradient
training: {epochs: 500}  # a network stops once every output is on the correct side
sweep:
  refit: false
  grid:
    architecture.0.unit: [product, sigma_pi, sum]
